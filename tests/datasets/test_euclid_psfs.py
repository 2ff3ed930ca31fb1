import numpy as np
from numpy.testing import assert_allclose

from remblai import datasets, io


def test_the_peak_follows_the_diffraction_limit():
    psfs = io.read_stack(datasets.EUCLID_PSFS)
    assert_allclose(psfs.wavelengths, np.linspace(550, 900, 15))
    # An ideal pupil of area A puts A (pixel / wavelength)² of the light in the central pixel.
    area, pixel = np.pi * 0.6**2 * (1 - 0.33**2), np.radians(0.02 / 3600)
    ideal = area * (pixel / (psfs.wavelengths * 1e-9)) ** 2
    assert_allclose(psfs.masses.max(axis=(1, 2)), ideal, rtol=0.15)
