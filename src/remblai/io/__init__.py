"""Files in and out. A file gives the values that it holds, or an error that names the cause."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.io.animations import write_animation
    from remblai.io.catalogues import read_positions, read_wavelengths
    from remblai.io.clouds import read_cloud, write_cloud
    from remblai.io.cube import write_lut
    from remblai.io.histograms import Histograms, read_histograms, read_stack
    from remblai.io.meshes import read_mesh, read_vertex_function, write_mesh, write_vertex_function
    from remblai.io.outputs import write_histogram, write_stack
    from remblai.io.photos import Photo, read_photo, write_photo
    from remblai.io.psfs import PsfCube, Stars, read_psf_cube, read_stars, write_psfs
    from remblai.io.spectra import Spectra, read_bandpass, read_spectra
    from remblai.io.streams import open_stack
    from remblai.io.svg import write_dots
    from remblai.io.weights import read_weights, write_weights

__all__ = [
    "Histograms",
    "Photo",
    "PsfCube",
    "Spectra",
    "Stars",
    "open_stack",
    "read_bandpass",
    "read_cloud",
    "read_histograms",
    "read_mesh",
    "read_photo",
    "read_positions",
    "read_psf_cube",
    "read_spectra",
    "read_stack",
    "read_stars",
    "read_vertex_function",
    "read_wavelengths",
    "read_weights",
    "write_animation",
    "write_cloud",
    "write_dots",
    "write_histogram",
    "write_lut",
    "write_mesh",
    "write_photo",
    "write_psfs",
    "write_stack",
    "write_vertex_function",
    "write_weights",
]

__getattr__ = lazy_attributes(
    __name__,
    {
        "Histograms": "histograms",
        "Photo": "photos",
        "PsfCube": "psfs",
        "Spectra": "spectra",
        "Stars": "psfs",
        "open_stack": "streams",
        "read_bandpass": "spectra",
        "read_cloud": "clouds",
        "read_histograms": "histograms",
        "read_mesh": "meshes",
        "read_photo": "photos",
        "read_positions": "catalogues",
        "read_psf_cube": "psfs",
        "read_spectra": "spectra",
        "read_stack": "histograms",
        "read_stars": "psfs",
        "read_vertex_function": "meshes",
        "read_wavelengths": "catalogues",
        "read_weights": "weights",
        "write_animation": "animations",
        "write_cloud": "clouds",
        "write_dots": "svg",
        "write_histogram": "outputs",
        "write_lut": "cube",
        "write_mesh": "meshes",
        "write_photo": "photos",
        "write_psfs": "psfs",
        "write_stack": "outputs",
        "write_vertex_function": "meshes",
        "write_weights": "weights",
    },
)
