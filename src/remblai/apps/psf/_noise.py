"""How far each pixel of each star is trusted."""

import numpy as np
from scipy.ndimage import maximum_filter

from remblai.apps.psf._stamps import Sighting, Stamps

_OUTLIER = 6.0
_FIRST_ERROR, _LEAST_ERROR = 3e-3, 1e-4
"""No star is trusted to less than these shares of its peak, at first and in the end."""
_PIXELS = (1, 2)


def first_weights(stamps: Stamps, sighting: Sighting) -> np.ndarray:
    """Return inverse variances for the stars that were found, before there is a model."""
    fluxes = sighting.fluxes[sighting.found]
    peaks = fluxes / (2 * np.pi * sighting.width**2)
    floors = (_FIRST_ERROR * peaks) ** 2 * stamps.weights.mean(_PIXELS)
    weights = stamps.weights / (sighting.noises[sighting.found] + floors)[:, None, None]
    # One cosmic ray in the first model would make every other star the outlier at its pixel.
    excess = stamps.pixels - fluxes[:, None, None] * sighting.ceiling
    return weights * (excess * np.sqrt(weights) < _OUTLIER)


def reweigh(stamps: Stamps, weights: np.ndarray, images: np.ndarray, freedom: float) -> np.ndarray:
    """Scale each star's weights to its residuals, after a fit of `freedom` unknowns.

    Cosmic rays and hot pixels are dropped, and a binary or a galaxy counts for little.
    """
    residuals, light = np.abs(stamps.pixels - images), np.abs(images)
    levels = weights.sum(_PIXELS) / (stamps.weights * (weights > 0)).sum(_PIXELS)
    # Where the star is bright, the model's own error may exceed the noise.
    excess = residuals - 0.5 * maximum_filter(light, (1, 3, 3))
    kept = stamps.weights * (excess * np.sqrt(stamps.weights * levels[:, None, None]) < _OUTLIER)
    counts = np.maximum(np.count_nonzero(kept, axis=_PIXELS), 1)
    spare = 1 - min(freedom / counts.sum(), 0.9)
    noises = (residuals**2 * kept).sum(_PIXELS) / (counts * spare)
    floors = (_LEAST_ERROR * light.max(_PIXELS)) ** 2 * stamps.weights.mean(_PIXELS)
    return kept / np.maximum(noises, floors)[:, None, None]
