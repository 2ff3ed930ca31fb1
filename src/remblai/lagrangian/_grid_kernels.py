"""Radial kernels on a grid, where they are separable. They reflect off its walls."""

import math

import numpy as np
from scipy import ndimage

from remblai._numerics.multilinear import splat
from remblai.lagrangian._journeys import Journeys
from remblai.spaces.grid import Grid

_SPLINE, _SPLINE_VARIANCE = (1 / 8, 3 / 4, 1 / 8), 1 / 4


class GridKernels:
    """A kernel is a quadratic spline, blurred by a Gaussian up to `width` cells."""

    def __init__(self, grid: Grid, width: float) -> None:
        self._grid = grid
        self.areas, self.extent = np.ones(grid.size), float(max(grid.shape))
        self._modes = ["wrap" if wraps else "reflect" for wraps in grid.periodic]
        self._blur = _gaussian(math.sqrt(max(width**2 - _SPLINE_VARIANCE, 1e-4)))
        self._kernel = np.convolve(self._blur, _SPLINE)

    def _filtered(self, masses: np.ndarray, taps: np.ndarray) -> np.ndarray:
        masses = masses.reshape(*self._grid.shape, -1)
        for axis, mode in enumerate(self._modes):
            masses = ndimage.correlate1d(masses, taps, axis, mode=mode)
        return masses.reshape(self._grid.size, -1)

    def spread(self, masses: np.ndarray) -> np.ndarray:
        """Return the sum of kernels of these masses, one on each sample."""
        return self._filtered(masses, self._kernel)

    def average(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of `values` under each kernel: the adjoint of `spread`."""
        return self._filtered(values, self._kernel)

    def least(self, values: np.ndarray) -> np.ndarray:
        """Return the least of `values` under each kernel."""
        least = values.reshape(*self._grid.shape, -1)
        for axis, mode in enumerate(self._modes):
            least = ndimage.minimum_filter1d(least, len(self._kernel), axis, mode=mode)
        return least.reshape(values.shape)

    def smoothed(self, masses: np.ndarray, length: float) -> np.ndarray:
        """Return masses blurred over a `length` in samples."""
        return self._filtered(masses, _gaussian(length))

    def deposit(
        self, particles: Journeys, time: float, kernels: np.ndarray, points: np.ndarray
    ) -> np.ndarray:
        """Return the sum of the particles, with these masses as `kernels` and as bare `points`."""
        grid = self._grid
        cells = np.ascontiguousarray(((particles.positions(time) - grid.origin) / grid.spacing).T)
        splines = splat(kernels, cells, grid.shape, grid.periodic, smooth=True)
        sharp = splat(points, cells, grid.shape, grid.periodic)
        return self._filtered(splines, self._blur) + sharp.reshape(grid.size, -1)


def _gaussian(width: float) -> np.ndarray:
    reach = round(2.75 * width)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return taps / taps.sum()
