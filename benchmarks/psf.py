"""Chromatic PSFs with default settings: errors beside the linear methods', and times."""

import functools
import itertools
import time

import numpy as np
from scipy import ndimage

import remblai
from benchmarks.harness import Row, best_time, data_path
from remblai.apps import psf
from remblai.apps.psf._bases import Field
from remblai.apps.psf._compare import measure
from remblai.apps.psf._moments import lensing_sigma

WAVELENGTHS = np.arange(550.0, 901.0, 10.0)
# Diameter (m), obscuration, struts, aberrations from Z4 on (nm), pixel and jitter (arcsec), side.
TELESCOPES = {
    "1.5 m, 4 struts": (1.5, 0.25, 4, [12, 24, -8, -10, 15, 0, 7, -14], 0.016, 0, 64),
    "2 m, with jitter": (2.0, 0.36, 3, [-22, -10, 18, 9, 12, -6, 0, 9], 0.015, 0.012, 48),
}
SEEDS = 3


@functools.cache
def cube_of(name):
    if name not in TELESCOPES:
        return remblai.io.read_psf_cube(data_path("psf/euclidlike_struts_64.fits")).planes
    import galsim

    diameter, obscuration, n_struts, aberrations, scale, jitter, side = TELESCOPES[name]
    aperture = galsim.Aperture(
        diam=diameter,
        lam=550,
        obscuration=obscuration,
        nstruts=n_struts,
        strut_thick=0.02,
        pupil_plane_scale=diameter / 256,
        pupil_plane_size=4 * diameter,
    )
    planes = []
    for wavelength in WAVELENGTHS:
        profile = galsim.OpticalPSF(
            lam=wavelength,
            diam=diameter,
            aper=aperture,
            aberrations=np.array([0, 0, 0, 0, *aberrations]) / wavelength,
            interpolant="lanczos9",
        )
        if jitter:
            profile = galsim.Convolve(profile, galsim.Gaussian(sigma=jitter))
        planes.append(profile.drawImage(nx=side, ny=side, scale=scale, method="no_pixel").array)
    return np.array(planes) / np.sum(planes, axis=(1, 2), keepdims=True)


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def cube_rows(name):
    cube = cube_of(name)
    model, seconds = timed(psf.fit, cube[::5], WAVELENGTHS[::5])
    errors = psf.compare(model, cube, WAVELENGTHS).errors
    for kind, summary in (("pixels", np.sum), ("size", np.max), ("ellipticity", np.max)):
        figures = {method: summary(getattr(found, kind)) for method, found in errors.items()}
        note = f"two atoms alone {figures.pop('atoms alone'):.2g}"
        note += f"; fit {seconds:.1f} s" * (kind == "pixels")
        yield Row(f"{name}, every fifth plane: {kind}", figures.pop("model"), figures, note, "")


def stellar_spectra():
    folder = data_path("psf/seds_550_900")
    samples = np.load(folder / "lambdas.npy")
    spectra = [np.interp(WAVELENGTHS, samples, row) for row in np.load(folder / "SEDs.npy")]
    return spectra / np.sum(spectra, axis=1, keepdims=True)


def star_errors(cube, seed):
    """Return our errors and the linear model's, which is told the fluxes and offsets."""
    rng = np.random.default_rng(seed)
    spectra = rng.choice(stellar_spectra(), 200)
    stars = np.tensordot(spectra, cube, 1)
    stars += rng.normal(0, 0.002 * stars.max(), stars.shape)
    model, seconds = timed(psf.fit_stars, stars, spectra, WAVELENGTHS)
    line = np.vander(WAVELENGTHS - WAVELENGTHS.mean(), 2)
    linear = np.tensordot(line @ np.linalg.pinv(spectra @ line), stars, 1)
    found = [
        measure(guess, cube, lensing_sigma(cube.shape)) for guess in (model.at(WAVELENGTHS), linear)
    ]
    return [*(e.pixels.sum() for e in found), *(e.size.max() for e in found), seconds]


def star_rows(name):
    runs = np.array([star_errors(cube_of(name), seed) for seed in range(SEEDS)])
    pixels, linear_pixels, size, linear_size, seconds = runs.mean(axis=0)
    case, wins = f"{name}, 200 stars", (runs[:, 2] <= runs[:, 3]).sum()
    yield Row(f"{case}: pixels", pixels, {"linear": linear_pixels}, f"fit {seconds:.1f} s", "")
    yield Row(f"{case}: size", size, {"linear": linear_size}, f"ahead in {wins} of {SEEDS}", "")


def pca_models(stars, positions):
    """Yield models of principal components whose codes are polynomials in the position."""
    good = np.abs(stars) < 1e29
    middle = tuple(slice(side // 2 - 3, side // 2 + 4) for side in stars.shape[1:])
    fluxes = np.where(good, stars, 0)[:, *middle].sum(axis=(1, 2))
    scaled = np.ma.array(stars / fluxes[:, None, None], mask=~good)
    filled = np.where(good, scaled.data, np.ma.median(scaled, axis=0))
    roots = fluxes / np.ma.array(stars, mask=~good)[:, [0, 1, -2, -1]].std(axis=(1, 2)).filled(1)
    roots = np.minimum(roots, 3 * np.median(roots))[:, None]
    centres = psf.moments(ndimage.gaussian_filter(filled, 1, axes=(1, 2))).centre
    shifts = zip(filled, centres.mean(axis=0) - centres, strict=True)
    centred = np.array([ndimage.shift(*pair, order=5, mode="nearest") for pair in shifts])
    for images, degree, rank in itertools.product((filled, centred), (1, 2, 3, 4), (2, 4, 8)):
        table = images.reshape(len(images), -1)
        mean = np.average(table, axis=0, weights=roots[:, 0] ** 2)
        components = np.linalg.svd((table - mean) * roots, full_matrices=False)[2][:rank]
        field = Field(degree, tuple(positions.min(axis=0)), tuple(positions.max(axis=0)))
        codes = (table - mean) @ components.T
        planes = np.linalg.lstsq(field.terms(positions) * roots, codes * roots)[0] @ components
        planes[0] += mean
        planes = planes.reshape(1, -1, *stars.shape[1:])
        done = remblai.Convergence(True, 1, 0.0)
        yield psf.ChromaticPSF(planes[:, 0], None, np.ones((1, 1)), done, planes, planes, field)


def held_out_row(case, stars, positions, score, spectra=None, wavelengths=None):
    test = np.arange(len(stars)) % 5 == 0
    known, unseen = (None, None) if spectra is None else (spectra[~test], spectra[test])
    model, seconds = timed(
        psf.fit_stars, stars[~test], known, wavelengths, positions=positions[~test]
    )

    def residual(model):
        match = psf.match_stars(model, stars[test], unseen, wavelengths, positions=positions[test])
        return score(match, test)

    rival = min(map(residual, pca_models(stars[~test], positions[~test])))
    note = f"{test.sum()} stars held out; fit {seconds:.1f} s"
    return Row(case, residual(model), {"PCA and polynomial": rival}, note, "")


def field_rows():
    with np.load(data_path("psf/wavediff_50_stars.npz")) as file:
        clean, noisy, positions, seds = (
            file[n] for n in ("stars", "noisy_stars", "positions", "SEDs")
        )

    def against_truth(match, test):
        return np.linalg.norm(match.images - clean[test]) / np.linalg.norm(clean[test])

    case = "50 undersampled stars: relative error against the noiseless stamps"
    yield held_out_row(case, noisy, positions, against_truth, seds[:, :, 1], seds[0, :, 0])

    def in_the_core(match, _):
        core = (slice(None), slice(15, 26), slice(15, 26))
        errors = np.nansum(match.residuals[core] ** 2, axis=(1, 2))
        return np.median(np.sqrt(errors / (match.images[core] ** 2).sum(axis=(1, 2))))

    stars, positions = (
        np.load(data_path("psf/hst_acs_stars", n)) for n in ("stars.npy", "pos.npy")
    )
    case = "323 HST stars: median relative residual in 11 × 11 pixels, noise included"
    yield held_out_row(case, stars.astype(float), positions, in_the_core)


def rendering_rows():
    cube, rng = cube_of("Euclid-like"), np.random.default_rng(0)
    model = psf.fit(cube[::5], WAVELENGTHS[::5], max_iter=1)
    tilts = (WAVELENGTHS / 700) ** rng.uniform(-2, 2, (10_000, 1))
    stellar = (rng.choice(stellar_spectra(), len(tilts)) * tilts).astype(np.float32)
    for kind, spectra in (("stellar", stellar), ("random", rng.random(tilts.shape, np.float32))):
        ours, _ = best_time(functools.partial(model.for_spectrum, WAVELENGTHS, spectra))
        product, _ = best_time(functools.partial(np.matmul, spectra, cube.reshape(len(cube), -1)))
        floor, _ = best_time(lambda: np.ones((10_000, cube[0].size), np.float32))
        note = f"one thread fills an array of that size in {1e3 * floor:.0f} ms"
        yield Row(
            f"Render 10,000 {kind} spectra, 64 × 64", ours, {"one matrix product": product}, note
        )
    ours, _ = best_time(lambda: model.for_spectrum(WAVELENGTHS, stellar[0]), repeats=20)
    yield Row("Render one spectrum, 64 × 64", ours)


def moments_row(count):
    import galsim

    cube, rng = cube_of("Euclid-like"), np.random.default_rng(0)
    images = rng.normal(rng.choice(cube, count), 0.002 * cube.max())
    wrapped = [galsim.Image(image) for image in images]
    ours, _ = best_time(lambda: psf.moments(images), repeats=20, budget=1)
    theirs, _ = best_time(
        lambda: [image.FindAdaptiveMom() for image in wrapped], repeats=20, budget=1
    )
    return Row(f"Adaptive moments of {count:,} × 64 × 64", ours, {"GalSim": theirs})


def matching_row(count):
    cube, rng = cube_of("Euclid-like"), np.random.default_rng(0)
    model, spectra = (
        psf.fit(cube[::5], WAVELENGTHS[::5], max_iter=1),
        rng.choice(stellar_spectra(), count),
    )
    stars = rng.normal(np.tensordot(spectra, cube, 1), 0.002 * cube.max())
    seconds, _ = best_time(lambda: psf.match_stars(model, stars, spectra, WAVELENGTHS), budget=1)
    return Row(f"`match_stars`, {count:,} × 64 × 64", seconds)


def fitting_row(side):
    cube = cube_of("Euclid-like")[::5]
    cube = ndimage.zoom(cube, (1, side / 64, side / 64))
    seconds, _ = best_time(lambda: psf.fit(cube, WAVELENGTHS[::5]), repeats=1, warm_up=side < 64)
    return Row(f"`fit`, {len(cube)} planes of {side} × {side}", seconds)


def rows():
    yield from rendering_rows()
    yield from map(moments_row, (1, 2000))
    yield from map(matching_row, (1, 1000))
    for name in ("Euclid-like", *TELESCOPES):
        yield from cube_rows(name)
        yield from star_rows(name)
    yield from map(fitting_row, (32, 128))
    yield from field_rows()
