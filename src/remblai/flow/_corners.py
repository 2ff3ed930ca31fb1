"""The elements of a grid. See `_triangles` for what elements offer."""

import math
from typing import NamedTuple

import numpy as np

from remblai._core.compile import compiled
from remblai._numerics.poisson import GridPoisson
from remblai.spaces.grid import Grid


class _Axis(NamedTuple):
    """In flat blocks of some `length`, a cell's neighbour along the axis is a `stride` on."""

    ahead: np.ndarray
    """For each corner, whether it looks to the next cell or to the last."""
    length: int
    stride: int
    wraps: bool
    slope: float


class Corners:
    """The 2ᵈ corners of each cell of a grid, each with the differences to its own neighbours.

    Bounding all these gradients treats every direction alike under reflection, and bounds the
    slope between any two cells, which forward differences alone do not.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        ahead = np.indices((2,) * grid.ndim).reshape(grid.ndim, -1) == 1
        share = math.prod(grid.spacing) / 2**grid.ndim
        self.weights = np.broadcast_to(np.float32(1), 2**grid.ndim * grid.size)
        self.measures = np.broadcast_to(share, self.weights.shape)
        lengths = [math.prod(grid.shape[axis:]) for axis in range(grid.ndim + 1)]
        slopes = [1 / step for step in grid.spacing]
        self._axes = list(map(_Axis, ahead, lengths, lengths[1:], grid.periodic, slopes))
        self._poisson = GridPoisson(grid.shape, grid.spacing, grid.periodic)

    def solve(self, masses: np.ndarray) -> np.ndarray:
        """Return the values whose gradient brings these `masses`."""
        return self._poisson.solve(masses / math.prod(self._grid.spacing))

    def gradient(self, values: np.ndarray) -> np.ndarray:
        """Return the float32 field G `values`."""
        field = np.empty((len(self._axes), len(self.weights)), np.float32)
        for axis, part in zip(self._axes, field, strict=True):
            _differences(axis, values.ravel(), part)
        return field

    def inflow(self, field: np.ndarray) -> np.ndarray:
        """Return the mass that a flux brings to each cell."""
        masses = np.zeros(self._grid.size)
        for axis, part in zip(self._axes, field, strict=True):
            _add_inflow(axis, part, self.measures[0], masses)
        return masses.reshape(self._grid.shape)

    def vectors(self, field: np.ndarray) -> np.ndarray:
        """Return a field as one vector for each cell."""
        means = field.reshape(len(field), -1, *self._grid.shape).mean(axis=1, dtype=np.float64)
        return np.moveaxis(means, 0, -1)


@compiled
def _differences(axis: _Axis, values: np.ndarray, field: np.ndarray) -> None:
    ahead, length, stride, wraps, slope = axis
    for corner in range(len(ahead)):
        inner_start, seam_start = (0, length - stride) if ahead[corner] else (stride, 0)
        for block in range(0, len(values), length):
            line, slopes = values[block : block + length], field[corner * len(values) + block :]
            inner, seam = slopes[inner_start:], slopes[seam_start:]
            later, last = line[stride:], line[length - stride :]
            for cell in range(len(later)):
                inner[cell] = (later[cell] - line[cell]) * slope
            for cell in range(stride):
                seam[cell] = (line[cell] - last[cell]) * slope * wraps


@compiled
def _add_inflow(axis: _Axis, field: np.ndarray, measure: float, masses: np.ndarray) -> None:
    """Add the transpose of `_differences`, times the elements' `measure`."""
    ahead, length, stride, wraps, slope = axis
    width = measure * slope
    for corner in range(len(ahead)):
        inner_start, seam_start = (0, length - stride) if ahead[corner] else (stride, 0)
        for block in range(0, len(masses), length):
            line, flux = masses[block : block + length], field[corner * len(masses) + block :]
            inner, seam = flux[inner_start:], flux[seam_start:]
            later, last = line[stride:], line[length - stride :]
            for cell in range(len(later)):
                later[cell] += inner[cell] * width
            for cell in range(len(later)):
                line[cell] -= inner[cell] * width
            for cell in range(stride * wraps):
                line[cell] += seam[cell] * width
                last[cell] -= seam[cell] * width
