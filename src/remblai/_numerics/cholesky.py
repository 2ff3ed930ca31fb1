"""Sparse symmetric positive definite systems: factor once, solve many times.

SuperLU orders the matrix by minimum degree and factors it as L D Lᵀ. The triangular solves are
our own, since SuperLU's read both triangles and hold the GIL.

The L of an M-matrix has no positive entry below its diagonal. So with a non-negative right-hand
side both sweeps add non-negative terms only, and the tiniest values keep their relative accuracy.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import intrinsic
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from remblai._core.compile import compiled, inlined
from remblai._numerics.lanes import Lanes

_GROUP = 4  # Columns that are solved together, in one vector register.


class _Factor(NamedTuple):
    """The columns of L below its unit diagonal, 1 / D, and where each unknown is placed in them."""

    starts: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    inverse_pivots: np.ndarray
    places: np.ndarray


class Cholesky:
    """The factors of a sparse symmetric positive definite matrix. Threads may share one.

    Examples
    --------
    >>> Cholesky(sparse.csr_array([[2.0, -1.0], [-1.0, 2.0]])).solve([1.0, 1.0])
    array([1., 1.])
    """

    def __init__(self, matrix: Any) -> None:
        matrix = sparse.csr_array(matrix, dtype=np.float64)
        # Minimum degree breaks ties by index, and is slow and fills in badly on scattered indices.
        banded = reverse_cuthill_mckee(matrix, symmetric_mode=True)
        try:
            factors = splu(
                matrix[banded][:, banded].tocsc(),
                permc_spec="MMD_AT_PLUS_A",
                diag_pivot_thresh=0.0,
                relax=1,
                panel_size=4,
                options={"SymmetricMode": True},
            )
        except RuntimeError:
            raise np.linalg.LinAlgError("the matrix is singular") from None
        pivots, lower = factors.U.diagonal(), factors.L
        if not (pivots.min() > 0 and np.array_equal(factors.perm_r, factors.perm_c)):
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        lower.setdiag(0)
        lower.eliminate_zeros()
        places = np.empty(len(pivots), np.uint32)
        places[banded] = factors.perm_c
        self.size = len(pivots)
        self._factor = _Factor(
            lower.indptr.astype(np.uint64),
            lower.indices.astype(np.uint32),
            lower.data,
            1 / pivots,
            places,
        )

    def solve(self, columns: Any) -> np.ndarray:
        """Return the float64 solution for a right-hand side shaped (n,) or (n, k)."""
        given = np.ascontiguousarray(columns, dtype=np.float64)
        if given.ndim not in (1, 2) or len(given) != self.size:
            raise ValueError(f"a right-hand side needs {self.size} rows, not shape {given.shape}")
        table = given.reshape(self.size, -1)
        solution = np.empty_like(table)
        if table.shape[1] == 1:
            _solve(self._factor, table, 0, np.empty(self.size), solution)
        else:
            work = np.zeros((self.size, _GROUP))
            for first in range(0, table.shape[1], _GROUP):
                _solve(self._factor, table, first, work, solution)
        return solution.reshape(given.shape)


def _row_type(work: Any) -> Any:
    return types.float64 if work.ndim == 1 else Lanes(types.float64, _GROUP)


def _row_address(context: Any, builder: Any, work: Any, array: Any, row: Any) -> Any:
    data = context.make_array(work)(context, builder, array).data
    width = 1 if work.ndim == 1 else _GROUP
    address = builder.gep(data, [builder.mul(row, row.type(width))])
    return builder.bitcast(address, context.get_value_type(_row_type(work)).as_pointer())


@intrinsic
def _get(_: Any, work: Any, row: Any) -> Any:
    """Read a row: a number from a flat array, else a vector of `_GROUP` numbers."""

    def emit(context: Any, builder: Any, _: Any, operands: Any) -> Any:
        return builder.load(_row_address(context, builder, work, *operands), align=8)

    return _row_type(work)(work, types.uint64), emit


@intrinsic
def _put(_: Any, work: Any, row: Any, value: Any) -> Any:
    """Write a row that `_get` could have read."""

    def emit(context: Any, builder: Any, _: Any, operands: Any) -> None:
        builder.store(operands[2], _row_address(context, builder, work, *operands[:2]), align=8)

    return types.void(work, types.uint64, _row_type(work)), emit


@inlined
def _sweep_down(factor: _Factor, work: np.ndarray) -> None:
    """Apply (L D)⁻¹."""
    starts, rows, values, inverse_pivots, _ = factor
    for column in range(len(inverse_pivots)):
        known = _get(work, column)
        for entry in range(starts[column], starts[column + 1]):
            _put(work, rows[entry], _get(work, rows[entry]) - known * values[entry])
        _put(work, column, known * inverse_pivots[column])


@inlined
def _sweep_up(factor: _Factor, work: np.ndarray) -> None:
    """Apply L⁻ᵀ. Four terms are summed aside, so that the running total is no bottleneck."""
    starts, rows, values, inverse_pivots, _ = factor
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for column in range(len(inverse_pivots) - 1, -1, -1):
        total, at, end = _get(work, column), starts[column], starts[column + 1]
        while at + four <= end:
            total = total - (
                _get(work, rows[at]) * values[at]
                + _get(work, rows[at + one]) * values[at + one]
                + _get(work, rows[at + two]) * values[at + two]
                + _get(work, rows[at + three]) * values[at + three]
            )
            at += four
        for entry in range(at, end):
            total = total - _get(work, rows[entry]) * values[entry]
        _put(work, column, total)


@compiled
def _solve(
    factor: _Factor, table: np.ndarray, first: int, work: np.ndarray, solution: np.ndarray
) -> None:
    """Solve for as many columns of `table`, from `first` on, as a row of `work` holds."""
    flat, width = work.ravel(), work.size // len(table)
    count = min(width, table.shape[1] - first)
    for row in range(len(table)):
        for k in range(count):
            flat[factor.places[row] * width + k] = table[row, first + k]
    _sweep_down(factor, work)
    _sweep_up(factor, work)
    for row in range(len(table)):
        for k in range(count):
            solution[row, first + k] = flat[factor.places[row] * width + k]
