"""Plans and distances on the line: W_p^p is the integral of |Q₀ - Q₁|^p over the quantiles."""

import math
from typing import Any

import numpy as np

from remblai._core.errors import InputError
from remblai._core.threads import parallel_map, spans
from remblai.line import _sweep
from remblai.line._measures import batch, check_line, in_order
from remblai.results import Convergence, SparsePlan, Transport
from remblai.spaces.cloud import Cloud
from remblai.spaces.grid import Grid
from remblai.spaces.precision import is_single, power
from remblai.spaces.resolve import ends

_CELLS_PER_TASK = 2**18


def transport(
    source: Any, target: Any, *, space: Grid | Cloud | None = None, p: float = 2
) -> Transport:
    """Return the optimal plan on the line, which keeps the order of the mass.

    Parameters
    ----------
    source, target
        Samples in a `Cloud`, with or without masses, or histograms whose mass sits at the centres
        of the cells of `space`. Each is scaled to unit mass.
    p
        A unit of mass costs its distance to this power.

    Examples
    --------
    >>> transport(Cloud([0, 1]), Cloud([4, 3])).plan.to_dense()
    array([[0. , 0.5],
           [0.5, 0. ]])
    """
    first, second = ends(source, target, space)
    check_line(first.space, "source")
    check_line(second.space, "target")
    (row_order, x, a), (column_order, y, b) = in_order(first), in_order(second)
    count, p = len(x) + len(y) - 1, power(p)
    steps = _sweep.Staircase(
        np.empty(count, np.intp),
        np.empty(count, np.intp),
        np.empty(count),
        np.empty(len(x)),
        np.empty(len(y)),
    )
    cost = _finite(_sweep.climb(x, a, y, b, p, steps), p)

    dtype = np.float32 if is_single(first, second) else np.float64
    u, v = np.empty(len(x), dtype), np.empty(len(y), dtype)
    u[row_order], v[column_order] = steps.u, steps.v
    used = steps.masses > 0
    rows, columns = row_order[steps.rows[used]], column_order[steps.columns[used]]
    plan = SparsePlan(rows, columns, steps.masses[used].astype(dtype, copy=False), (len(x), len(y)))
    spaces = first.space, second.space
    return Transport(cost, plan, (u, v), Convergence(True, 0, 0.0), p, 0.0, spaces)


def distance(
    source: Any,
    target: Any,
    *,
    space: Grid | Cloud | None = None,
    p: float = 2,
    spread: bool = False,
) -> Any:
    """Return the Wasserstein distance on the line, for one pair or for a batch, with no plan.

    Parameters
    ----------
    source, target
        As for `transport`. A batch is an array with a histogram in each row, or a `Cloud` with a
        set of samples in each coordinate. One measure may face a batch.
    spread
        Take a histogram's mass to fill each cell evenly, rather than to sit at its centre. That
        suits a sampled density, above all for shifts of under a cell.

    Examples
    --------
    >>> distance([1, 0, 0], [[0, 1, 0], [0, 0, 1]])
    array([1., 2.])
    """
    (first, shape, first_space), p = batch(source, space, "source"), power(p)
    second, other_shape, second_space = batch(target, space, "target")
    if shape and other_shape and shape != other_shape:
        raise InputError(
            f"source holds {shape[0]} measures but target {other_shape[0]}; give as many, or one"
        )
    widths = tuple(
        home.spacing[0] if spread and isinstance(home, Grid) else 0.0
        for home in (first_space, second_space)
    )
    shape = shape or other_shape
    costs = np.empty(math.prod(shape))
    parallel_map(
        lambda span: _sweep.costs(
            first, second, p, (widths[0], widths[1]), span.start, costs[span]
        ),
        spans(len(costs), 1 + _CELLS_PER_TASK // (first_space.size + second_space.size)),
    )
    if not shape:
        return _finite(float(costs[0]), p) ** (1 / p)
    _finite(costs.max(), p)
    given = (end.points if isinstance(end, Cloud) else end for end in (source, target))
    single = all(getattr(values, "dtype", None) == np.float32 for values in given)
    return (costs ** (1 / p)).astype(np.float32 if single else np.float64)


def _finite(cost: float, p: float) -> float:
    if not cost < math.inf:
        raise InputError(f"distances to the power p={p:g} overflow; use larger units or a lower p")
    return cost
