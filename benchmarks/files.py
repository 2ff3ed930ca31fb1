"""Files beside the bare library call, which checks nothing and does not flush; and the figures."""

import tempfile
from functools import partial
from io import BytesIO
from pathlib import Path

import nibabel
import numpy as np
import tifffile
import trimesh
from astropy.io import fits
from PIL import Image

from benchmarks import harness
from remblai import Cloud, Grid, Mesh, apps, exact, flow, io, learn, plot, semidiscrete


def timed(case, ours, rival="", theirs=None):
    best = partial(harness.best_time, repeats=5, budget=0.2)
    return harness.Row(case, best(ours)[0], {rival: best(theirs)[0]} if rival else {})


def blobs(side, count=2):
    """Return images of a blob that moves and grows."""
    points = Grid((side, side), 1 / side).points.reshape(side, side, 2)
    times = np.linspace(0, 1, count)[:, None, None, None]
    return np.exp(-(((points - 0.45 - 0.1 * times) / (0.1 + 0.05 * times)) ** 2).sum(axis=-1))


def histogram_rows(folder, side):
    image = np.random.default_rng(0).random((side, side))
    gray = np.uint16(65535 * image)
    formats = {
        ".npy": ("NumPy", partial(np.save, arr=image), np.load),
        ".csv": (
            "NumPy",
            partial(np.savetxt, X=image, delimiter=","),
            partial(np.loadtxt, delimiter=","),
        ),
        ".fits": ("astropy", partial(fits.writeto, data=image, overwrite=True), read_fits),
        ".nii": ("nibabel", nibabel.Nifti1Image(image, np.eye(4)).to_filename, read_nifti),
        ".tif": ("tifffile", partial(tifffile.imwrite, data=np.float32(image)), tifffile.imread),
        ".png": ("Pillow", Image.fromarray(gray).save, read_picture),
    }
    for suffix, (rival, write, read) in formats.items():
        path, name = folder / f"image{suffix}", f"{side}² {suffix}"
        ours = partial(io.write_histogram, path, image)
        yield timed(f"`write_histogram` {name}", ours, rival, partial(write, f"{path}{suffix}"))
        ours = partial(io.read_histograms, path)
        yield timed(f"`read_histograms` {name}", ours, rival, partial(read, path))


def read_fits(path):
    return fits.getdata(path).astype(float)


def read_nifti(path):
    return np.array(nibabel.load(path).get_fdata())


def read_picture(path):
    return np.asarray(Image.open(path))


def stack_rows(folder, count):
    stack, path, name = blobs(32, count), folder / "stack.fits", f"{count:,} planes of 32²"
    theirs = partial(fits.writeto, folder / "rival.fits", stack, overwrite=True)
    yield timed(f"`write_stack` {name}", partial(io.write_stack, path, stack), "astropy", theirs)
    cube = partial(io.read_psf_cube, wavelengths=np.linspace(500, 900, count))
    readers = {"read_psf_cube": cube} | {
        read.__name__: read for read in (io.read_stack, io.open_stack, io.read_stars)
    }
    for reader, read in readers.items():
        yield timed(f"`{reader}` {name}", partial(read, path), "astropy", partial(read_fits, path))


def picture_rows(folder, side):
    pixels = np.dstack(np.uint8(255 * blobs(side, 3)))
    path, picture = folder / "photo.jpg", Image.fromarray(pixels)
    theirs = partial(picture.save, folder / "rival.jpg", quality=95)
    yield timed(f"`write_photo` {side}²", partial(io.write_photo, path, pixels), "Pillow", theirs)
    ours, theirs = partial(io.read_photo, path), partial(read_picture, path)
    yield timed(f"`read_photo` {side}²", ours, "Pillow", theirs)
    frames = [np.roll(pixels[::4, ::4], shift, axis=0) for shift in range(5)]
    first, *others = map(Image.fromarray, frames)
    ours = partial(io.write_animation, folder / "film.gif", frames)
    theirs = partial(first.save, folder / "rival.gif", save_all=True, append_images=others)
    yield timed(f"`write_animation` 5 frames of {side // 4}²", ours, "Pillow", theirs)


def shape_rows(folder, level):
    ball = trimesh.creation.icosphere(level)
    mesh, path, rival = Mesh(ball.vertices, ball.faces), folder / "shape.ply", folder / "rival.ply"
    name, load = f"{mesh.size:,} vertices", partial(trimesh.load, path, process=False)
    for write, read, ours, theirs in (
        (io.write_cloud, io.read_cloud, mesh.vertices, trimesh.PointCloud(ball.vertices)),
        (io.write_mesh, io.read_mesh, mesh, ball),
    ):
        export = partial(theirs.export, rival)
        yield timed(f"`{write.__name__}` {name}", partial(write, path, ours), "trimesh", export)
        yield timed(f"`{read.__name__}` {name}", partial(read, path), "trimesh", load)
    write = partial(io.write_vertex_function, path, mesh, mesh.areas)
    yield timed(f"`write_vertex_function` {name}", write)
    yield timed(f"`read_vertex_function` {name}", partial(io.read_vertex_function, path, mesh))


def table_rows(folder, count):
    table, path = np.linspace([400, 0.1], [900, 1], count), folder / "table.csv"
    name, load = f"{count:,} rows", partial(np.loadtxt, path, delimiter=",")
    save = partial(np.savetxt, path, table, delimiter=",")
    ours = partial(io.write_weights, folder / "weights.csv", table)
    yield timed(f"`write_weights` {name}", ours, "NumPy", save)
    for read, options in (
        (io.read_weights, {"n_atoms": 2}),
        (io.read_positions, {}),
        (io.read_wavelengths, {"unit": "nm"}),
        (io.read_bandpass, {"unit": "nm"}),
        (io.read_spectra, {"unit": "nm", "flux": "flambda"}),
    ):
        yield timed(f"`{read.__name__}` {name}", partial(read, path, **options), "NumPy", load)
    dots = partial(io.write_dots, folder / "dots.svg", table, 1, (900, 900))
    yield timed(f"`write_dots` {count:,} dots", dots)
    lut = np.random.default_rng(0).random((*[side := round(count ** (1 / 3))] * 3, 3))
    yield timed(f"`write_lut` {side}³", partial(io.write_lut, folder / "look.cube", lut))


def figures(side):
    """Yield plots with their arguments, for images of this side and side² / 4 points."""
    rng, stack = np.random.default_rng(0), blobs(side, 6)
    ends, points = stack[[0, -1]], rng.random((side**2 // 4, 2))
    yield plot.measures, *stack
    yield plot.frames, stack
    yield plot.transport, exact.transport(Cloud(points), Cloud(points**2))
    yield plot.distances, rng.random((side, side))
    yield plot.monge_map, flow.back_and_forth(*ends), *ends
    yield plot.flux, flow.beckmann(*ends, tol=0.05)
    yield plot.diagram, semidiscrete.transport(None, points)
    yield plot.dictionary, learn.WassersteinDictionary(2, max_iter=1, n_steps=5).fit(stack), stack
    yield plot.coordinates, learn.coordinates(stack[2], ends, tol=0.01), stack[2], ends
    yield plot.psf, apps.psf.fit(ends, [500, 900], max_iter=1)
    stars = rng.normal(1000 * stack)
    model = apps.psf.fit_stars(stars, max_iter=1)
    yield plot.psf_stars, model, apps.psf.match_stars(model, stars)
    yield plot.recoloring, *rng.random((3, side, side, 3))
    yield plot.alignment, apps.registration.align(points + 1, points), points + 1, points
    yield plot.stipple, apps.stipple.dots(stack[0], len(points))
    yield plot.fluid, apps.fluid.simulate(apps.fluid.vortex(len(points)), 0.01, n_frames=3)


def as_png(draw, *arguments):
    draw(*arguments).savefig(BytesIO(), format="png")


def rows():
    groups = (
        (histogram_rows, 32, 700),
        (stack_rows, 10, 4000),
        (picture_rows, 128, 2048),
        (shape_rows, 2, 6),
        (table_rows, 100, 50_000),
    )
    with tempfile.TemporaryDirectory() as folder:
        for group, *sizes in groups:
            for size in sizes:
                yield from group(Path(folder), size)
    for side in 24, 128:
        for draw, *arguments in figures(side):
            name = f"`plot.{draw.__name__}` {side}² or {side**2 // 4:,} points"
            yield timed(name, partial(as_png, draw, *arguments))
