"""The two histograms of a flow, checked."""

from typing import Any, NamedTuple

import numpy as np

from remblai._core import checks
from remblai._core.errors import InputError
from remblai.spaces.grid import Grid
from remblai.spaces.resolve import histogram_space


class Problem(NamedTuple):
    """Float64 unit masses in the shape of their `space`, and the type of the arrays to return."""

    source: np.ndarray
    target: np.ndarray
    space: Any
    dtype: Any


def checked_problem(source: Any, target: Any, space: Any, kinds: Any) -> Problem:
    """Check two histograms on one space, which must be of one of these `kinds`."""
    first, second = checks.masses(source, "source"), checks.masses(target, "target")
    if space is None and first.shape != second.shape:
        raise InputError(
            f"source has shape {first.shape} but target {second.shape}; "
            "a flow needs one grid, so crop, pad or resample them to one shape"
        )
    space = histogram_space(space, first.shape, "source")
    histogram_space(space, second.shape, "target")
    if not isinstance(space, kinds):
        raise InputError(
            f"space must be a {' or a '.join(kind.__name__ for kind in kinds)} here, "
            f"not a {type(space).__name__}; exact.transport takes any space"
        )
    units = checks.unit_rows(np.stack([first.ravel(), second.ravel()], dtype=np.float64))
    source, target = units.reshape(2, *space.shape)
    return Problem(source, target, space, np.result_type(first, second))


def check_size(grid: Grid, most: int, method: str, mend: str = "use a coarser grid") -> None:
    """Refuse a grid of more than `most` cells."""
    if grid.size > most:
        raise InputError(
            f"the grid has {grid.size:,} cells, over the limit of {most:,} for {method}; {mend}"
        )
