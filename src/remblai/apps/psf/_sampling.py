"""Shift, bin and dilate images, one axis at a time, by small dense matrices.

The interpolant is a sinc under a Gaussian window, which unlike Lanczos's has no ripple on a flat
image. Beyond the stamp, its edge repeats.
"""

from collections.abc import Sequence

import numpy as np

_WINDOW = 8.0  # A narrower one dulls the finest detail of a PSF that is only just well sampled.
_RADIUS = 32
_MOST_SAMPLED = 64


def _interpolant(distances: np.ndarray) -> np.ndarray:
    near = np.abs(distances) < _RADIUS
    return np.sinc(distances) * np.exp(-((distances * near / _WINDOW) ** 2) / 2) * near


def sampler(points: np.ndarray, side: int) -> np.ndarray:
    """Return the matrix from `side` cells to their interpolant at `points`."""
    cells = np.arange(-_RADIUS, side + _RADIUS)
    taps = _interpolant(np.clip(points, -1, side)[..., None] - cells)
    return taps @ np.eye(side)[np.clip(cells, 0, side - 1)]


def gaussian_blur(variance: float, side: int) -> np.ndarray:
    """Return the matrix of a Gaussian blur. A variance may be tiny, or negative to sharpen."""
    from scipy.fft import dct

    frequencies = np.pi * np.arange(side) / side
    cosines = dct(np.eye(side), axis=0, norm="ortho")
    return cosines.T * np.exp(np.clip(-variance * frequencies**2 / 2, -50, 1)) @ cosines


def detector(offsets: np.ndarray, side: int, subpixels: int) -> np.ndarray:
    """Return, for each offset in pixels, the matrix from sub-pixels to `side` shifted pixels."""
    n_cells, shifts = side * subpixels, offsets * subpixels
    lags = np.arange(int(shifts.min()) - _RADIUS, int(shifts.max()) + _RADIUS + 1)
    moved = np.eye(n_cells)[np.clip(np.arange(n_cells) - lags[:, None], 0, n_cells - 1)]
    binned = moved.reshape(len(lags), side, subpixels, n_cells).sum(axis=2)
    return np.tensordot(_interpolant(shifts[:, None] - lags), binned, axes=1)


def detectors(offsets: np.ndarray, shape: tuple[int, ...], subpixels: int) -> list[np.ndarray]:
    """Return the `detector` matrices of the rows and of the columns, for offsets shaped (n, 2)."""
    return [detector(offsets[:, axis], side, subpixels) for axis, side in enumerate(shape)]


def mean_gram(matrices: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the mean of DᵀWD over a sample of `detector` matrices: what they see, together."""
    some = matrices[:: -(-len(matrices) // _MOST_SAMPLED)]
    return (some.mT * weights @ some).mean(axis=0)


def apply(matrices: Sequence[np.ndarray], images: np.ndarray) -> np.ndarray:
    """Apply one matrix along the rows of images, and one along their columns."""
    rows, columns = matrices
    return rows @ images @ columns.mT


def binned(images: np.ndarray, factor: int) -> np.ndarray:
    """Sum square blocks of cells."""
    *stack, height, width = images.shape
    blocks = images.reshape(*stack, height // factor, factor, width // factor, factor)
    return blocks.sum(axis=(-3, -1)) if factor > 1 else images
