"""Starting points from easier problems: larger blurs, on grids as coarse as they allow.

At the final blur, news crosses the space in about (diameter / blur)² steps. Halving the blur from
the whole space downwards settles the long-range part of the answer at almost no cost.
"""

import math

import numpy as np

from remblai._core.arrays import Array, like, namespace
from remblai.spaces.grid import Grid


def larger_blurs(diameter: float, blur: float) -> list[float]:
    """Return the blurs to pass through, from about the size of the space down to twice `blur`."""
    n_halvings = math.floor(math.log2(max(diameter / blur, 1.0)))
    return [blur * 2**k for k in range(n_halvings - 1, 0, -1)]


def coarsened(grid: Grid, blur: float) -> Grid:
    """Return a grid over the same box with cells of up to one blur, and never finer."""
    sides = np.array(grid.shape)
    shape = np.clip(np.ceil(sides * grid.spacing / blur), np.minimum(sides, 4), sides).astype(int)
    spacing = sides * grid.spacing / shape
    return Grid(shape, spacing, grid.origin + (spacing - grid.spacing) / 2, grid.periodic)


def pooled(masses: Array, fine: Grid, coarse: Grid) -> Array:
    """Share flat masses among the cells of a coarser grid, by overlap."""
    xp = namespace(masses)
    values = xp.reshape(masses, (-1, *fine.shape))
    for axis, (n_fine, n_coarse) in enumerate(zip(fine.shape, coarse.shape, strict=True), 1):
        if n_coarse != n_fine:
            totals = xp.cumulative_sum(values, axis=axis, include_initial=True)
            edges = np.linspace(0, n_fine, n_coarse + 1)
            values = xp.clip(xp.diff(_sample(totals, axis, edges), axis=axis), min=0.0)
    return xp.reshape(values, (*masses.shape[:-1], coarse.size))


def interpolated(potentials: Array, coarse: Grid, fine: Grid) -> Array:
    """Extend flat potentials linearly to a finer grid."""
    xp = namespace(potentials)
    values = xp.reshape(potentials, (-1, *coarse.shape))
    for axis, (n_coarse, n_fine) in enumerate(zip(coarse.shape, fine.shape, strict=True), 1):
        if n_coarse != n_fine:
            values = _sample(values, axis, (np.arange(n_fine) + 0.5) * n_coarse / n_fine - 0.5)
    return xp.reshape(values, (*potentials.shape[:-1], fine.size))


def _sample(values: Array, axis: int, positions: np.ndarray) -> Array:
    xp = namespace(values)
    left = np.clip(np.floor(positions), 0, values.shape[axis] - 2).astype(np.int64)
    below, above = (
        xp.take(values, xp.asarray(at, device=values.device), axis=axis) for at in (left, left + 1)
    )
    shares = (positions - left).reshape(-1, *[1] * (values.ndim - axis - 1))
    return below + (above - below) * like(shares, values)
