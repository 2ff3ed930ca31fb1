"""The elements of a grid. See `_triangles` for what elements offer."""

import math
from typing import NamedTuple

import numpy as np

from remblai._core.compile import compiled
from remblai._numerics.poisson import GridPoisson
from remblai.spaces.grid import Grid


class _Axis(NamedTuple):
    """In flat blocks of some `length`, a cell's neighbour along the axis is a `stride` on."""

    length: int
    stride: int
    wraps: bool
    slope: float


class Cells:
    """The cells of a grid. Each has two sides along an axis: 0 looks back and 1 ahead.

    The steeper side counts. That treats every direction alike under reflection, and bounds the
    slope between any two cells, which forward differences alone do not.
    """

    def __init__(self, grid: Grid) -> None:
        # With a length as each cell's measure, fluxes are masses, which fit float32 in any units.
        self._grid, self._measure = grid, min(grid.spacing)
        self.weights = np.ones(grid.size, np.float32)
        self.measures = np.full(grid.size, self._measure)
        lengths = [math.prod(grid.shape[axis:]) for axis in range(grid.ndim + 1)]
        slopes = [1 / step for step in grid.spacing]
        self._axes = tuple(map(_Axis, lengths, lengths[1:], grid.periodic, slopes))
        spacing = np.divide(grid.spacing, math.sqrt(self._measure))
        self._solvers = {
            np.dtype(dtype): GridPoisson(grid.shape, spacing, grid.periodic, dtype)
            for dtype in (np.float32, np.float64)
        }

    def precision(self, tol: float) -> type:
        """Return the narrowest type of potentials whose slopes are good to `tol`."""
        return np.float32 if 5e-7 * self._grid.diameter / self._measure < tol else np.float64

    def solve(self, masses: np.ndarray) -> np.ndarray:
        """Return the values whose gradient brings these `masses`, which may be overwritten."""
        return self._solvers[masses.dtype].solve(masses)

    def gradient(self, values: np.ndarray) -> np.ndarray:
        """Return the float32 field G `values`."""
        field = np.empty((len(self._axes), 2 * values.size), np.float32)
        for axis, part in zip(self._axes, field, strict=True):
            _differences(*axis, values.ravel(), part)
        return field

    def inflow(self, field: np.ndarray) -> np.ndarray:
        """Return the mass that a flux brings to each cell."""
        masses = np.zeros(self._grid.shape, np.float32)
        for axis, part in zip(self._axes, field, strict=True):
            _add_inflow(*axis, part, self._measure / 2, masses.ravel())
        return masses

    def vectors(self, field: np.ndarray) -> np.ndarray:
        """Return a flux as one vector for each cell, in mass for each unit of width."""
        sums = field.reshape(len(field), 2, *self._grid.shape).sum(axis=1, dtype=np.float64)
        return np.moveaxis(sums, 0, -1) * (self._measure / 2 / math.prod(self._grid.spacing))


@compiled
def _differences(
    length: int, stride: int, wraps: bool, slope: float, values: np.ndarray, field: np.ndarray
) -> None:
    factor, size = values.dtype.type(slope), len(values)
    behind, ahead, later = field[stride:], field[size:], values[stride:]
    for cell in range(size - stride):
        behind[cell] = ahead[cell] = (later[cell] - values[cell]) * factor
    for block in range(0, size, length):
        for first in range(block, block + stride):
            last = first + length - stride
            field[first] = ahead[last] = (values[first] - values[last]) * factor if wraps else 0


@compiled
def _add_inflow(
    length: int,
    stride: int,
    wraps: bool,
    slope: float,
    field: np.ndarray,
    measure: float,
    masses: np.ndarray,
) -> None:
    """Add the transpose of `_differences`, times the sides' `measure`."""
    width, size = np.float32(measure * slope), len(masses)
    for block in range(0, size, length):
        line, behind, ahead = masses[block:], field[block:], field[size + block :]
        later, later_behind = line[stride:], behind[stride:]
        for cell in range(length - stride):
            later[cell] += (ahead[cell] + later_behind[cell]) * width
        for cell in range(length - stride):
            line[cell] -= (ahead[cell] + later_behind[cell]) * width
        for first in range(stride * wraps):
            last = first + length - stride
            line[first] += (ahead[last] + behind[first]) * width
            line[last] -= (ahead[last] + behind[first]) * width
