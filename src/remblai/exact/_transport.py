"""Exact transport by the network simplex, of all the mass or of a share of it."""

import math
import numbers
import sys
from typing import Any, cast

import numpy as np

from remblai._core import checks
from remblai._core.errors import ConvergenceError, InputError
from remblai._core.progress import progress
from remblai.exact import _rounds, _small, _starts
from remblai.exact._matrices import Sparse
from remblai.exact._points import Points
from remblai.exact._problem import Problem, checked_ends, pose, result, with_empty_cells
from remblai.results import SparsePlan, Transport
from remblai.spaces.precision import power
from remblai.spaces.resolve import Space


def transport(
    source: Any,
    target: Any,
    *,
    space: Space | None = None,
    p: float = 2,
    start: Transport | None = None,
    max_iter: int | None = None,
) -> Transport:
    """Return the cheapest way to move one measure onto another, with a proof that it is.

    Parameters
    ----------
    source, target
        Histograms on `space`, or `Cloud` objects. Each is scaled to unit mass.
    space
        A `Grid`, `Cloud`, `Sphere` or `CostMatrix`. By default, grids of unit cells.
    p
        A unit of mass costs its distance to this power. A `CostMatrix` is used as it is.
    start
        The result of a similar problem between as many cells, to set out from.
    max_iter
        The most pivots, past which `ConvergenceError` is raised. By default there is no cap.

    Returns
    -------
    Transport
        A sparse plan, and potentials with u + v ≤ cost on all pairs. `gap` is the duality gap.

    Examples
    --------
    >>> transport([[1, 0], [0, 0]], [[0, 1], [0, 1]]).cost
    1.5
    """
    first, second = checked_ends(source, target, space)
    p = power(p)
    if start is not None:
        _starts.check(start, (first.masses.size, second.masses.size))
    if max_iter is not None:
        return _solve(pose(first, second, p), 1.0, start, checks.whole_number(max_iter, "max_iter"))
    if getattr(first.space, "ndim", None) == 1 and not any(getattr(space, "periodic", ())):
        from remblai import line

        return line.transport(source, target, space=cast(Any, space), p=p)
    problem = pose(first, second, p)
    return _solve_small(problem) or _solve(problem, 1.0, start, sys.maxsize)


def partial(
    source: Any, target: Any, share: float, *, space: Space | None = None, p: float = 2
) -> Transport:
    """Return the cheapest way to move a share of the mass, leaving the rest of both sides alone.

    Each side is scaled to unit mass, so the plan sums to `share`. The dual value that proves it
    optimal is Σ source · u + Σ target · v - (1 - share) · (max u + max v), over cells with mass.
    The other arguments are those of `transport`.

    Examples
    --------
    >>> from remblai import Cloud
    >>> partial(Cloud([0, 10]), Cloud([1, 50]), 0.5).plan.to_dense()
    array([[0.5, 0. ],
           [0. , 0. ]])
    """
    if not isinstance(share, numbers.Real) or not 0 < float(share) <= 1:
        raise InputError(f"share must be a number above 0 and at most 1, not {share!r}")
    problem = pose(*checked_ends(source, target, space), power(p))
    return _solve(problem, float(share), None, sys.maxsize)


def _solve(problem: Problem, share: float, start: Transport | None, most_pivots: int) -> Transport:
    with progress("Exact transport", 1.0) as report:
        effort = _rounds.Effort(report, most_pivots)
        work = _starts.rooted(_starts.prepare(problem, share))
        basis, candidates = _starts.first_basis(work, start, effort)
        solution = _rounds.solve(work.ground, work.masses, basis, candidates, effort)

        (rows, columns), basis = work.kept, solution.basis
        whole = work.masses[0].sum() / problem.total  # Over one, with the spare nodes.
        shares = whole * _rounds.shares(work.ground, basis, work.masses)
        used = (shares > 0) & (basis.rows < len(rows)) & (basis.columns < len(columns))
        pairs = rows[basis.rows[used]], columns[basis.columns[used]]
        plan = _starts.BasicPlan(*pairs, shares[used], problem.ground.shape)
        plan.work, plan.basis = (work.kept, work.masses), basis
        u, v = (
            solution.u[: len(rows)] + work.offsets[0],
            solution.v[: len(columns)] + work.offsets[1],
        )
        potentials = with_empty_cells(problem, work.kept, (u, v), pairs)
    gap = solution.gap / problem.total
    found = result(problem, plan, potentials, gap, effort.pivots, solution.converged)
    if not solution.converged:
        raise ConvergenceError(
            f"the plan may still cost {found.gap:.3g} too much after {effort.pivots:,} pivots; "
            "raise max_iter, or leave it out",
            found,
        )
    return found


def _solve_small(problem: Problem) -> Transport | None:
    """Return the result of a small and well-scaled problem, and None for any other."""
    ground, (n_rows, n_columns) = problem.ground, problem.ground.shape
    if isinstance(ground, Sparse) or n_rows + n_columns > _small.MOST_NODES:
        return None
    matrix = ground.matrix() if isinstance(ground, Points) else ground.matrix
    if isinstance(ground, Points) and matrix.min() > 0.9 * matrix[0, 0] > 0.81 * matrix.max():
        return None  # The clouds are far apart, and must first be brought together.
    count = n_rows + n_columns
    answer = _small.Answer(
        np.empty(count - 1, np.int32),
        np.empty(count - 1, np.int32),
        np.empty(count - 1),
        np.zeros(count),
    )
    pivots, gap = _small.solve_small(matrix, problem.supply, problem.demand, problem.total, answer)
    if gap == math.inf:
        return None
    used = answer.shares > 0
    plan = SparsePlan(answer.rows[used], answer.columns[used], answer.shares[used], ground.shape)
    potentials = answer.potentials[:n_rows], answer.potentials[n_rows:]
    return result(problem, plan, potentials, gap, pivots, True)
