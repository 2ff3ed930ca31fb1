import json

import nibabel
import numpy as np
import pytest
import trimesh
from astropy.io import fits
from numpy.testing import assert_allclose
from PIL import Image

from remblai import io


def blob(shape, centre, sigma=2.0):
    offsets = np.moveaxis(np.indices(shape), 0, -1) - centre
    return np.exp(-(offsets**2).sum(axis=-1) / (2 * sigma**2))


def centre_and_width(masses):
    cells, shares = np.indices(masses.shape).reshape(masses.ndim, -1), masses.ravel() / masses.sum()
    centre = cells @ shares
    return centre, np.sqrt((cells - centre[:, None]) ** 2 @ shares)


def test_drawings_on_white_meet_at_the_weighted_mean_and_stay_on_white(run):
    for name, column in (("a", 10), ("b", 30)):
        shade = np.rint(255 * (1 - blob((24, 40), (12, column))))
        Image.fromarray(shade.astype(np.uint8)).save(f"{name}.png")
    printed = json.loads(run("barycenter a.png b.png --weights 1,3 -o c.png --json").stdout)
    with Image.open("c.png") as picture:
        centre, width = centre_and_width(1 - np.asarray(picture) / 65535)
    assert_allclose(centre, (12, 25), atol=0.05)
    assert_allclose(width, 2, atol=0.05)
    assert printed["weights"] == [0.25, 0.75]
    assert printed["convergence"]["converged"]


def test_without_debiasing_the_blur_adds_its_variance(run):
    for name, column in (("a", 14), ("b", 26)):
        np.savetxt(f"{name}.csv", blob((30, 40), (15, column)), delimiter=";")
    run("barycenter a.csv b.csv --blur 1.5 --no-debias -o c.npy")
    assert_allclose(centre_and_width(np.load("c.npy"))[1], np.hypot(2, 1.5), atol=0.02)


def test_noise_below_zero_is_clipped_and_reported(run):
    noise = np.random.default_rng(0).normal(0, 1e-4, (2, 24, 24))
    for name, column, dither in zip("ab", (8, 16), noise, strict=True):
        fits.writeto(f"{name}.fits", blob((24, 24), (12, column)) + dither)
    assert "clipped negative values" in run("barycenter a.fits b.fits -o c.fits").stderr
    masses = fits.getdata("c.fits")
    assert masses.sum() == pytest.approx(1)
    assert np.unravel_index(masses.argmax(), masses.shape) == (12, 12)


def test_volumes_keep_their_placement(run):
    affine = np.array([[-2, 0, 0, 7], [0, 1, 0, 8], [0, 0, 1.5, 9], [0, 0, 0, 1]])
    for name, centre in (("a", (4, 4, 4)), ("b", (6, 8, 6))):
        nibabel.save(nibabel.Nifti1Image(blob((11, 13, 11), centre, 1.2), affine), f"{name}.nii")
    run("barycenter a.nii b.nii -o c.nii.gz")
    result = nibabel.load("c.nii.gz")
    assert_allclose(result.affine, affine)
    assert_allclose(centre_and_width(result.get_fdata())[0], (5, 6, 5), atol=0.05)


def test_a_missed_tolerance_writes_nothing(run, tmp_path):
    np.save("pair.npy", [blob((40,), (8,)), blob((40,), (30,), 4)])
    run("barycenter pair.npy --ndim 1 --max-iter 1 --tol 1e-12 -o c.npy", status=1)
    assert not (tmp_path / "c.npy").exists()


def save_spot(name, column, colour, ground):
    """Save a soft spot of one colour on black, on white, or on nothing."""
    cover = blob((24, 40), (12, column))[..., None]
    if ground is None:
        pixels = np.dstack([np.broadcast_to(colour, (24, 40, 3)), 255 * cover])
    else:
        pixels = cover * colour + (1 - cover) * ground
    Image.fromarray(np.rint(pixels).astype(np.uint8)).save(name)


@pytest.mark.parametrize("ground", [0, 255, None])
def test_a_red_spot_and_a_blue_one_meet_as_one_purple_spot(run, ground):
    save_spot("a.png", 10, (200, 0, 0), ground)
    save_spot("b.png", 30, (0, 0, 200), ground)
    save_spot("expected.png", 25, (50, 0, 150), ground)
    run("barycenter a.png b.png --weights 1,3 -o c.png")
    with Image.open("c.png") as found, Image.open("expected.png") as expected:
        assert found.mode == expected.mode
        flat = [np.asarray(one.convert("RGBA").convert("RGBa"), int) for one in (found, expected)]
    assert_allclose(*flat, atol=6)


def test_colours_are_left_out_on_request(run):
    save_spot("a.png", 10, (200, 0, 0), 0)
    save_spot("b.png", 30, (0, 0, 200), 0)
    run("barycenter a.png b.png --gray -o c.npy")
    assert_allclose(centre_and_width(np.load("c.npy"))[0], (12, 20), atol=0.05)


@pytest.mark.parametrize("options", ["", "--gray"])
def test_a_picture_of_another_size_is_scaled_to_fit_the_first(run, options):
    save_spot("a.png", 10, (200, 0, 0), 0)
    large = blob((48, 48), (24.5, 40.5), 4)[..., None] * (200, 0, 0)
    Image.fromarray(np.rint(large).astype(np.uint8)).save("b.png")
    assert "scaled to fit" in run(f"barycenter a.png b.png {options} -o c.npy").stderr
    # Halved, the second spot is at column 20, and it is centred 8 columns further right.
    centre, width = centre_and_width(np.atleast_3d(np.load("c.npy"))[..., 0])
    assert_allclose([centre, width], [(12, 19), (2, 2)], atol=0.1)


def test_a_morph_begins_and_ends_at_its_inputs_in_every_kind_of_output(run):
    save_spot("a.png", 10, (200, 90, 0), 0)
    save_spot("b.png", 30, (0, 40, 200), 0)
    for output in ("frames", "sheet.png", "movie.gif"):
        run(f"barycenter a.png b.png --frames 3 -o {output}")
    with Image.open("sheet.png") as sheet, Image.open("movie.gif") as movie:
        assert (sheet.size, movie.n_frames) == ((120, 24), 3)
    for frame, name in (("000", "a"), ("002", "b")):
        with Image.open(f"frames/{frame}.png") as found, Image.open(f"{name}.png") as expected:
            assert_allclose(np.asarray(found, int), np.asarray(expected, int), atol=1)


def test_a_grid_moves_a_blob_bilinearly_and_a_file_of_weights_does_the_same(run):
    corners = [(8, 8), (8, 20), (20, 8), (20, 20)]
    np.save("blobs.npy", [blob((29, 29), corner) for corner in corners])
    printed = json.loads(run("barycenter blobs.npy --ndim 2 --grid 3 -o c.npy --json").stdout)
    centres = [centre_and_width(masses)[0] for masses in np.load("c.npy")]
    assert_allclose(centres, [(i, j) for i in (8, 14, 20) for j in (8, 14, 20)], atol=0.05)
    np.savetxt("w.csv", printed["weights"][3:5], delimiter=",")
    run("barycenter blobs.npy --ndim 2 --weights w.csv -o d.npy")
    assert_allclose(np.load("d.npy"), np.load("c.npy")[3:5], atol=1e-4)
    assert (
        "overwrite an input"
        in run("barycenter blobs.npy --ndim 2 --weights w.csv -o blobs.npy", 2).stderr
    )


def test_a_short_reach_keeps_the_total_and_sharpening_narrows(run):
    np.save("same.npy", [5 * blob((40,), (20,))] * 2)
    run("barycenter same.npy --ndim 1 --reach 4 -o c.npy")
    assert np.load("c.npy").sum() == pytest.approx(5 * blob((40,), (20,)).sum(), rel=0.02)
    np.save("pair.npy", [blob((60,), (20,)), blob((60,), (40,))])
    run("barycenter pair.npy --ndim 1 --blur 2 --sharpen -o d.npy")
    assert_allclose(centre_and_width(np.load("d.npy"))[1], 2, atol=0.1)


def test_densities_on_a_sphere_meet_halfway_along_the_surface(run):
    ball = trimesh.creation.icosphere(3)
    ball.export("ball.obj")
    for name, axis in (("a", 0), ("b", 1)):
        np.savetxt(f"{name}.txt", np.exp(20 * (ball.vertices[:, axis] - 1)))
    run("barycenter a.txt b.txt --mesh ball.obj -o c.ply")
    mesh = io.read_mesh("c.ply")
    masses = io.read_vertex_function("c.ply", mesh) * mesh.areas
    assert masses.sum() == pytest.approx(1)
    mean = masses @ mesh.vertices
    assert_allclose(mean / np.linalg.norm(mean), np.sqrt([0.5, 0.5, 0]), atol=0.005)
    assert np.linalg.norm(mean) > 0.85  # One spot: the inputs' linear blend gives 0.67.


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--frames 3 --weights 1,2 -o c.png", "give one of them"),
        ("--grid 3 -o c.png", "three or four inputs"),
        ("-o c.gif", "not a kind of file that fits here"),
    ],
)
def test_options_that_do_not_fit_are_refused(run, options, cause):
    save_spot("a.png", 10, (200, 0, 0), 0)
    assert cause in run(f"barycenter a.png a.png {options}", status=2).stderr
