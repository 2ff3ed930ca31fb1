"""A chromatic PSF from broadband stars.

Each noisy stamp mixes all wavelengths by its star's spectrum. The colours' differences are enough
to recover the PSF at each wavelength.
"""

import numpy as np

from remblai import datasets, io, plot
from remblai.apps import psf

cube, wavelengths, _ = io.read_psf_cube(datasets.EUCLID_PSFS)
rng = np.random.default_rng(0)
temperatures = 1 / rng.uniform(1 / 20_000, 1 / 2800, (100, 1))
spectra = wavelengths**-4.0 / np.expm1(1.4388e7 / (temperatures * wavelengths))
spectra *= rng.uniform(1e5, 5e5, (100, 1)) / spectra.sum(axis=1, keepdims=True)
stars = np.tensordot(spectra, cube, 1) + rng.normal(0, 10, (100, *cube.shape[1:]))

model = psf.fit_stars(stars, spectra, wavelengths)
print(psf.compare(model, cube, wavelengths))
figure = plot.psf_stars(model, psf.match_stars(model, stars, spectra, wavelengths))
figure.savefig("psf_stars.png")
