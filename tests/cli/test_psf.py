import json
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from oracles.telescope import black_bodies, diffraction
from remblai import io
from remblai.apps import psf

BAND = np.linspace(550, 900, 8)
CUBE = diffraction(BAND, 16, 0.35)


def test_a_cube_is_fitted_rendered_and_measured(run):
    np.save("cube.npy", CUBE)
    line = "psf fit cube.npy --wavelengths 550:900:50 --max-iter 5 -o psf.npz --json"
    errors = json.loads(run(line).stdout)["errors"]
    assert sum(errors["model"]["pixels"]) < sum(errors["linear interpolation"]["pixels"])
    assert Path("psf.png").stat().st_size > 10_000

    run("psf render psf.npz --wavelengths 0.6,0.7 --unit um -o planes.fits")
    planes, wavelengths, _ = io.read_psf_cube("planes.fits")
    np.testing.assert_allclose(planes, CUBE[[1, 3]], atol=1e-12)
    np.testing.assert_allclose(wavelengths, [600, 700])
    sizes = json.loads(run("psf measure planes.fits --sigma 3 --json").stdout)["size"]
    np.testing.assert_allclose(sizes, psf.moments(CUBE[[1, 3]], sigma=3).size)

    Path("sed.txt").write_text("400 2.5\n1000 1.5\n")
    Path("band.txt").write_text("6000 0.5\n8000 1.0\n")
    light = "--spectra sed.txt --unit nm --bandpass band.txt --bandpass-unit Angstrom"
    assert "photons or energy" in run(f"psf render psf.npz {light} -o star.fits", 2).stderr
    run(f"psf render psf.npz {light} --flux photons -o star.fits")
    band = ([600, 800], [0.5, 1])
    star = psf.load("psf.npz").for_spectrum([400, 1000], [2.5, 1.5], flux="photons", bandpass=band)
    np.testing.assert_allclose(fits.getdata("star.fits"), star, atol=1e-12)


@pytest.fixture
def stars(run):
    rng = np.random.default_rng(0)
    spectra = black_bodies(BAND, np.geomspace(2500, 20_000, 30))
    np.save("stars.npy", np.tensordot(spectra, CUBE, 1) + rng.normal(0, 1e-4, (30, 16, 16)))
    np.save("spectra.npy", spectra)
    np.savetxt("xy.csv", rng.random((30, 2)), delimiter=",", header="x,y")


@pytest.mark.usefixtures("stars")
def test_stars_with_spectra_give_the_planes(run):
    light = "--spectra spectra.npy --wavelengths 550:900:50 --flux counts"
    result = json.loads(run(f"psf stars stars.npy {light} -o psf.npz --json").stdout)
    np.testing.assert_allclose(result["fluxes"], 1, rtol=0.01)
    run("psf render psf.npz -o cube.npy")
    np.testing.assert_allclose(np.load("cube.npy")[::5], CUBE, atol=0.03 * CUBE.max())


@pytest.mark.usefixtures("stars")
def test_stars_with_positions_alone_give_one_image_at_each(run):
    np.save("variance.npy", np.full(30, 1e-8))
    line = (
        "psf stars stars.npy --positions xy.csv --variance variance.npy --oversample 2 -o psf.npz"
    )
    assert "Fitted 30 stars" in run(line).stdout
    run("psf render psf.npz --position 0.2,0.7 -o here.fits")
    expected = psf.load("psf.npz").at(positions=(0.2, 0.7))
    assert expected.shape == (32, 32)
    np.testing.assert_array_equal(fits.getdata("here.fits"), expected)


@pytest.mark.usefixtures("stars")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit stars.npy -o psf.npz", "give the wavelengths"),
        ("fit stars.npy --wavelengths 900:550:10 -o psf.npz", "FIRST:LAST:STEP"),
        ("stars stars.npy -o missing/psf.npz", "does not exist"),
        ("stars stars.npy --flux fnu -o psf.npz", "give --spectra too"),
        ("render stars.npy -o stars.npy", "overwrite an input"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(run, line, message):
    assert message in run(f"psf {line}", 2).stderr
    assert not Path("psf.npz").exists()


def test_a_cube_needs_no_subcommand(run):
    np.save("cube.npy", CUBE[[0, -1]])
    run("psf cube.npy --wavelengths 550,900 --max-iter 1 -o psf.npz")
    np.testing.assert_allclose(psf.load("psf.npz").at(900), CUBE[-1], atol=1e-12)
    assert "No such command" in run("psf rendr psf.npz", 2).stderr
    assert "render" in run("psf --help").stdout
