"""Walk along two sorted measures at once, pairing equal quantiles."""

from typing import NamedTuple

import numpy as np

from remblai._core.compile import compiled, inlined, step
from remblai._numerics.totals import equalise


class Sorted(NamedTuple):
    """Rising positions and their masses, one row for each measure or one for all."""

    positions: np.ndarray
    masses: np.ndarray


class Staircase(NamedTuple):
    """The n + m - 1 steps of a monotone plan, empty ones included, and its potentials."""

    rows: np.ndarray
    columns: np.ndarray
    masses: np.ndarray
    u: np.ndarray
    v: np.ndarray


@inlined
def _power(gap: float, p: float) -> float:
    return gap * gap if p == 2 else abs(gap) if p == 1 else abs(gap) ** p


@compiled
def climb(
    x: np.ndarray, a: np.ndarray, y: np.ndarray, b: np.ndarray, p: float, plan: Staircase
) -> float:
    """Fill the plan between masses `a` at `x` and `b` at `y`, which it uses up. Return its cost.

    A convex cost has the Monge property, so potentials that are tight along any staircase are
    feasible for all pairs.
    """
    total = equalise(a, b)
    i, j, cost = 0, 0, 0.0
    plan.u[0], is_new_row = 0.0, False
    for index in range(len(plan.masses)):
        each = _power(x[i] - y[j], p)
        if is_new_row:
            plan.u[i] = each - plan.v[j]
        else:
            plan.v[j] = each - plan.u[i]
        mass = min(a[i], b[j])
        plan.rows[index], plan.columns[index], plan.masses[index] = i, j, mass / total
        cost += mass * each if mass > 0 else 0.0
        a[i] -= mass
        b[j] -= mass
        is_new_row = j + 1 == len(y) or (i + 1 < len(x) and _row_is_next(x, a, i, y, b, j))
        i, j = i + is_new_row, j + (not is_new_row)
    return cost / total


@inlined
def _row_is_next(
    x: np.ndarray, a: np.ndarray, i: int, y: np.ndarray, b: np.ndarray, j: int
) -> bool:
    """If both cells are used up, take the cheaper step, which keeps the potentials small."""
    return a[i] == 0 and (b[j] > 0 or abs(x[i + 1] - y[j]) <= abs(x[i] - y[j + 1]))


@compiled
def costs(
    first: Sorted,
    second: Sorted,
    p: float,
    widths: tuple[float, float],
    start: int,
    out: np.ndarray,
) -> None:
    """Write the costs of the pairs of measures from `start` on.

    The mass at a position is spread evenly over that side's width, which is zero for atoms.
    """
    a, b = np.empty(first.masses.shape[1]), np.empty(second.masses.shape[1])
    for pair in range(start, start + len(out)):
        _copy(first.masses[pair % len(first.masses)], a)
        _copy(second.masses[pair % len(second.masses)], b)
        x = first.positions[pair % len(first.positions)]
        y = second.positions[pair % len(second.positions)]
        out[pair - start] = _cost(x, a, y, b, p, widths, equalise(a, b))


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@step
def _cost(
    x: np.ndarray,
    a: np.ndarray,
    y: np.ndarray,
    b: np.ndarray,
    p: float,
    widths: tuple[float, float],
    total: float,
) -> float:
    i, j, cost, a_left, b_left = 0, 0, 0.0, a[0], b[0]
    while True:
        mass = min(a_left, b_left)
        if mass > 0 and widths[0] + widths[1] == 0:
            cost += mass * _power(x[i] - y[j], p)
        elif mass > 0:
            gap = (
                x[i] - y[j] + widths[0] * (0.5 - a_left / a[i]) - widths[1] * (0.5 - b_left / b[j])
            )
            cost += mass * _mean_power(gap, gap + mass * (widths[0] / a[i] - widths[1] / b[j]), p)
        a_left, b_left = a_left - mass, b_left - mass
        if a_left == 0:
            i += 1
            if i == len(x):
                return cost / total
            a_left = a[i]
        if b_left == 0:
            j += 1
            if j == len(y):
                return cost / total
            b_left = b[j]


@inlined
def _mean_power(start: float, end: float, p: float) -> float:
    """Return the mean of |gap|^p as the gap runs evenly from `start` to `end`."""
    if p == 2 or abs(end - start) <= 1e-3 * abs(start):  # Simpson's rule, where the ends cancel.
        return (_power(start, p) + 4 * _power((start + end) / 2, p) + _power(end, p)) / 6
    return (end * _power(end, p) - start * _power(start, p)) / ((p + 1) * (end - start))
