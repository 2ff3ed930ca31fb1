import json

import nibabel
import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose
from PIL import Image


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
