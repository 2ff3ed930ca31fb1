"""Gaussian histograms, and the moments that tell what became of them."""

import numpy as np


def blob(shape, centre, sigma):
    offsets = np.moveaxis(np.indices(shape), 0, -1) - np.asarray(centre)
    masses = np.exp(-(offsets**2).sum(axis=-1) / (2 * sigma**2))
    return masses / masses.sum()


def centre_and_widths(masses):
    cells, shares = np.indices(masses.shape).reshape(masses.ndim, -1), masses.ravel()
    centre = cells @ shares
    return centre, np.sqrt((cells - centre[:, None]) ** 2 @ shares)
