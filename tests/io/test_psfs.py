import numpy as np
import pytest
from astropy.io import fits

from remblai import InputError, io

CUBE = np.arange(-5.0, 55).reshape(3, 4, 5)


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ({"CTYPE3": "WAVE", "CUNIT3": "um", "CRVAL3": 0.5, "CDELT3": 0.1}, [500, 600, 700]),
        (
            {"CTYPE3": "WAVE-LOG", "CUNIT3": "nm", "CRVAL3": 500, "CDELT3": 50},
            [500, 552.585, 610.701],
        ),
        (
            {"CTYPE3": "FREQ", "CUNIT3": "THz", "CRVAL3": 400, "CD3_3": 100},
            [749.481, 599.585, 499.654],
        ),
    ],
)
def test_wavelengths_come_from_the_wcs(tmp_path, cards, expected):
    fits.writeto(tmp_path / "cube.fits", CUBE, fits.Header(cards | {"CRPIX3": 1}))
    cube = io.read_psf_cube(tmp_path / "cube.fits")
    np.testing.assert_allclose(cube.wavelengths, expected, rtol=1e-5)
    np.testing.assert_array_equal(cube.planes, CUBE)
    assert cube.pixel_scale is None


def test_a_cube_without_wavelengths_needs_them(tmp_path):
    fits.writeto(tmp_path / "cube.fits", CUBE, fits.Header({"CTYPE1": "RA---TAN", "CDELT1": -1e-5}))
    with pytest.raises(InputError, match="give the wavelengths"):
        io.read_psf_cube(tmp_path / "cube.fits")
    (tmp_path / "waves.csv").write_text("plane,Wavelength [Angstrom]\n1,5000\n2,6000\n3,7000\n")
    cube = io.read_psf_cube(
        tmp_path / "cube.fits", wavelengths=io.read_wavelengths(tmp_path / "waves.csv")
    )
    np.testing.assert_allclose([*cube.wavelengths, cube.pixel_scale], [500, 600, 700, 0.036])


def test_stamps_keep_their_noise_and_bring_their_errors_and_flags(tmp_path):
    for index, stamp in enumerate(CUBE):
        parts = {"SCI": stamp, "ERR": np.full((4, 5), 2.0), "DQ": (stamp == 7).astype(np.int16)}
        hdus = [fits.ImageHDU(values, name=name) for name, values in parts.items()]
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / f"star{index}.fits")
    stars = io.read_stars(tmp_path)
    np.testing.assert_array_equal(stars.stamps, CUBE)
    np.testing.assert_array_equal(stars.variance, 4)
    np.testing.assert_array_equal(stars.mask, CUBE == 7)


def test_positions_are_found_by_name(tmp_path):
    (path := tmp_path / "stars.csv").write_text("mag,Y_IMAGE,X_IMAGE\n20.5,1.5,2.5\n19.5,3.5,4.5\n")
    assert io.read_positions(path).tolist() == [[2.5, 1.5], [4.5, 3.5]]
    path.write_text("20.5,1.5,2.5\n19.5,3.5,4.5\n")
    with pytest.raises(InputError, match="name them x and y"):
        io.read_positions(path)
