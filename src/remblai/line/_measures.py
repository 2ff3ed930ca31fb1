"""Read measures on the line, one or a batch, into sorted form."""

from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.errors import InputError
from remblai._numerics.packed_sort import sort_rows
from remblai.line.sweeps import Ordered, Sorted
from remblai.spaces.cloud import Cloud
from remblai.spaces.grid import Grid
from remblai.spaces.resolve import Measure, histogram_space, host_cloud


def check_line(space: Any, name: str) -> None:
    """Refuse a space that is not a straight line."""
    if not isinstance(space, Grid | Cloud) or space.ndim != 1:
        raise InputError(
            f"{name} lies on {space!r}, not on a line; wrap samples in Cloud, give one histogram "
            "of one axis, or use exact.transport"
        )
    if isinstance(space, Grid) and space.periodic[0]:
        raise InputError("space is periodic, where sorting is not enough; use exact.transport")


def in_order(measure: Measure) -> Ordered:
    """Return the order of a measure's cells, and copies of their positions and masses in it."""
    masses, space = measure
    if isinstance(space, Grid):
        return np.arange(space.size), space.axes[0], masses.astype(np.float64)
    positions, order = sort_rows(space.points.T.astype(np.float64, copy=False))
    return order[0], positions[0], masses.take(order[0]).astype(np.float64, copy=False)


def batch(given: Any, space: Any, name: str) -> tuple[Sorted, tuple[int, ...], Any]:
    """Return a cloud's coordinates or an array's rows as measures, their shape, and their space."""
    if isinstance(given, Cloud):
        cloud = host_cloud(given, name)
        shape = () if cloud.ndim == 1 else (cloud.ndim,)
        positions = np.array(cloud.points.T, np.float64, order="C")
        masses = cloud.masses.astype(np.float64, copy=False)
        if masses.argmin() == masses.argmax():  # All are equal.
            positions.sort()
            return (positions, masses[None]), shape, cloud
        positions, order = sort_rows(positions)
        return (positions, masses.take(order)), shape, cloud

    masses = checks.real_array(given, name)
    masses = checks.mass_stack(masses, name) if masses.ndim == 2 else checks.masses(masses, name)
    if masses.ndim not in (1, 2):
        raise InputError(f"{name} must be a histogram or one in each row, not {masses.shape}")
    space = histogram_space(space, masses.shape[-1:], name)
    check_line(space, name)
    rows = masses.reshape(-1, space.size).astype(np.float64, copy=False)
    if isinstance(space, Grid):
        return (space.axes[0][None], rows), masses.shape[:-1], space
    order, positions, _ = in_order(Measure(rows[0], space))
    return (positions[None], rows.take(order, axis=1)), masses.shape[:-1], space
