"""Soft minima over points, for rows that lie close together.

Neighbouring rows draw on nearly the same few columns. So the columns are sifted once for a large
group of rows, the survivors again for each tile of the group, and only what is left is summed,
with one row in each SIMD lane.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from remblai._core.compile import compiled, inlined, step
from remblai._numerics.exponents import CUT, exp_below, polynomial, scaled_log
from remblai._numerics.lane_memory import load, peek, splat, store, width
from remblai._numerics.lanes import any_above, maximum, square_root, where_above

TILE = 32
_SLACK = 8.0
"""How far a term may rise above the running maximum before that is moved."""


def _squared_angle(w: np.ndarray) -> np.ndarray:
    return (4 * np.arcsin(np.sqrt(w / 2))) ** 2 / w


# θ² is smooth in w = 1 − cos(θ/2) over the whole sphere, antipodes included.
_angle_ratio = polynomial(
    np.polynomial.Chebyshev.interpolate(_squared_angle, 17, [0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)


class Pairs(NamedTuple):
    """The two sets of points. The log of the kernel is −rate × distance²."""

    rows: np.ndarray  # (d, n), padded to whole tiles, neighbours side by side.
    columns: np.ndarray  # (m, d)
    rate: float
    spherical: bool


@compiled
def sweep(
    pairs: Any, logs: np.ndarray, first: int, stop: int, out: np.ndarray, means: np.ndarray
) -> None:
    """Set `out` to the soft minima of some rows, and `means` to their mean costs over γ."""
    everyone, scores = np.arange(len(logs)), np.empty(len(logs))
    of_group, of_tile = np.empty_like(everyone), np.empty_like(everyone)
    box = np.empty((2, len(pairs.rows)))
    n_group, _ = _sift(pairs, logs, first, stop, everyone, box, scores, of_group)
    for tile in range(first, stop, TILE):
        n_tile, best = _sift(
            pairs, logs, tile, tile + TILE, of_group[:n_group], box, scores, of_tile
        )
        for row in range(tile, tile + TILE, width(out)):
            _sum_rows(pairs, logs, row, of_tile[:n_tile], best, out, means)


@step
def _sift(
    pairs: Any, logs: Any, first: int, stop: int, given: Any, box: Any, scores: Any, kept: Any
) -> tuple[int, int]:
    """Keep the columns that some row may rate within the cut of the best one for the centre."""
    centre, half, columns, rate = box[0], box[1], pairs.columns, pairs.rate
    _enclose(pairs.rows, first, stop, centre, half)
    radius = _onto_sphere(pairs.rows, first, stop, centre) if pairs.spherical else 0.0
    top, best = -np.inf, 0
    for k, column in enumerate(given):
        squared = 0.0
        for axis in range(len(centre)):
            squared += (centre[axis] - columns[column, axis]) ** 2
        farthest = nearest = squared
        if pairs.spherical:
            angle = _angle(squared)
            farthest, nearest = (angle + radius) ** 2, max(angle - radius, 0.0) ** 2
        scores[k] = logs[column] - rate * nearest
        if logs[column] - rate * farthest > top:
            top, best = logs[column] - rate * farthest, column
    count, bound = 0, top - CUT - abs(top) * 1e-14
    for k, column in enumerate(given):
        # In flat space the difference of two columns' terms is linear in the row's position.
        gain = 0.0
        for axis in range(0 if pairs.spherical else len(centre)):
            gain += half[axis] * abs(columns[column, axis] - columns[best, axis])
        kept[count] = column
        count += scores[k] + 2 * rate * gain > bound
    return count, best


@inlined
def _enclose(rows: Any, first: int, stop: int, centre: Any, half: Any) -> None:
    for axis in range(len(centre)):
        low, high = np.inf, -np.inf
        for row in range(first, stop):
            low, high = min(low, rows[axis, row]), max(high, rows[axis, row])
        centre[axis], half[axis] = (low + high) / 2, (high - low) / 2


@inlined
def _onto_sphere(rows: Any, first: int, stop: int, centre: Any) -> float:
    """Make the centre a direction, and return its largest angle to the rows."""
    length = math.sqrt(centre[0] ** 2 + centre[1] ** 2 + centre[2] ** 2)
    for axis in range(3):
        centre[axis] = centre[axis] / length if length > 0.1 else rows[axis, first]
    longest = 0.0
    for row in range(first, stop):
        squared = 0.0
        for axis in range(3):
            squared += (centre[axis] - rows[axis, row]) ** 2
        longest = max(longest, squared)
    return _angle(longest) + 1e-7


@inlined
def _angle(squared_chord: float) -> float:
    return 2 * math.asin(min(math.sqrt(squared_chord) / 2, 1.0))


@inlined
def _costs(rows: Any, columns: Any, rate: float, spherical: bool, row: int, column: int) -> Any:
    (ndim, stride), squared = rows.shape, splat(rows, 0.0)
    sign = 1.0 if spherical else -1.0
    for axis in range(ndim):
        offset = load(rows, axis * stride + row) + sign * peek(columns, column * ndim + axis)
        squared = squared + offset * offset
    if spherical:
        w = 1.0 - square_root(squared) * 0.5
        squared = w * _angle_ratio(w)
    return squared * rate


@step
def _sum_rows(pairs: Any, logs: Any, row: int, kept: Any, best: int, out: Any, means: Any) -> None:
    rows, columns, rate, spherical = pairs
    top = logs[best] - _costs(rows, columns, rate, spherical, row, best)
    total = weighted = splat(out, 0.0)
    for column in kept:
        costs = _costs(rows, columns, rate, spherical, row, column)
        excess = (peek(logs, column) - costs) - top
        if any_above(excess, -CUT):
            if any_above(excess, _SLACK):
                higher = maximum(peek(logs, column) - costs, top)
                fade, excess = exp_below(top - higher), (peek(logs, column) - costs) - higher
                top, total, weighted = higher, total * fade, weighted * fade
            term = exp_below(excess)
            total, weighted = total + term, weighted + term * costs
    store(out, row, where_above(total, 0.0, top + scaled_log(total, 0.0), -np.inf))
    store(means, row, where_above(total, 0.0, weighted / total, 0.0))
