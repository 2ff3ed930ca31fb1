"""A telescope's PSF, straight from the Fourier integral over its pupil."""

import numpy as np


def diffraction(
    wavelengths, side=32, pixel=0.3, offset=(0, 0), defocus=20, astigmatism=15, coma=10
):
    """Return planes of unit sum. A pixel is in units of 700 nm / D, and aberrations in nm."""
    across = (np.arange(48) - 23.5) / 48
    y, x = np.meshgrid(2 * across, 2 * across, indexing="ij")
    r2 = x**2 + y**2
    pupil = (r2 < 1) & (r2 > 0.1)
    error = defocus * 3**0.5 * (2 * r2 - 1) + astigmatism * 6**0.5 * (x**2 - y**2)
    error += coma * 8**0.5 * (3 * r2 - 2) * x
    planes = []
    for wavelength in wavelengths:
        angles = [
            (np.arange(side) - (side - 1) / 2 - at) * pixel * 700 / wavelength for at in offset
        ]
        rows, columns = (np.exp(-2j * np.pi * np.outer(angle, across)) for angle in angles)
        light = abs(rows @ (pupil * np.exp(2j * np.pi * error / wavelength)) @ columns.T) ** 2
        planes.append(light / light.sum())
    return np.array(planes)


def black_bodies(wavelengths, temperatures):
    """Return each star's share of photons at evenly spaced wavelengths."""
    photons = wavelengths**-4.0 / np.expm1(1.4388e7 / np.outer(temperatures, wavelengths))
    return photons / photons.sum(axis=1, keepdims=True)


def weighted_shape(images, sigma):
    """Return R², e1 and e2 about the centroid, under a Gaussian at the centre of the stamp."""
    y, x = np.indices(images.shape[1:]) - (np.array(images.shape[1:])[:, None, None] - 1) / 2
    shapes = []
    for image in images:
        light = image * np.exp(-(x**2 + y**2) / (2 * sigma**2))
        light /= light.sum()
        u, v = x - (light * x).sum(), y - (light * y).sum()
        size = (light * (u**2 + v**2)).sum()
        shapes.append(
            [size, (light * (u**2 - v**2)).sum() / size, (light * 2 * u * v).sum() / size]
        )
    return np.transpose(shapes)
