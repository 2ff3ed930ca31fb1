"""The mean of positions, on flat, periodic and round spaces."""

from collections.abc import Callable
from typing import Any

import numpy as np

from remblai._core.arrays import Array, like, namespace
from remblai.spaces.grid import Grid
from remblai.spaces.sphere import Sphere


def mean_positions(space: Any, average: Callable[[Array], Array]) -> Array:
    """Return means of a space's points, given a map from columns of values to their means."""
    if isinstance(space, Grid) and any(space.periodic):
        return _periodic_means(space, average)
    means = average(space.points)
    if isinstance(space, Sphere):
        xp = namespace(means)
        return means / xp.clip(xp.linalg.vector_norm(means, axis=1, keepdims=True), min=1e-30)
    return means


def _periodic_means(grid: Grid, average: Callable[[Array], Array]) -> Array:
    """Average periodic coordinates as points of a circle."""
    lengths, offsets = np.multiply(grid.shape, grid.spacing), np.array(grid.spacing) / 2
    angles = (grid.points - grid.origin + offsets) * (2 * np.pi / lengths) - np.pi
    plain, sines, cosines = (average(v) for v in (grid.points, np.sin(angles), np.cos(angles)))
    xp = namespace(plain)
    turns = xp.atan2(sines, cosines) / (2 * np.pi) + 0.5
    wrapped = turns * like(lengths, plain) + like(grid.origin - offsets, plain)
    return xp.where(like(grid.periodic, plain) > 0, wrapped, plain)
