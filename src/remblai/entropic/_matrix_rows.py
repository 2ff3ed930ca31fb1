"""Exact soft minima of the rows of a cost matrix, dense or sparse, for any range of values."""

from typing import Any

import numpy as np

from remblai._core.compile import compiled, inlined
from remblai._numerics.exponents import CUT, exp_below
from remblai._numerics.lane_memory import load_some, splat, width
from remblai._numerics.lanes import any_above, largest, maximum, total


@compiled
def dense_rows(costs: Any, rate: float, logs: Any, rows: Any, out: Any) -> None:
    """Set ``out[rows]`` to the log of Σ exp(logs − rate · costs)."""
    for row in rows:
        line, tops = costs[row], splat(logs, -np.inf)
        for at in range(0, len(logs), width(logs)):
            tops = maximum(_terms(line, rate, logs, at), tops)
        top, sums = largest(tops), splat(logs, 0.0)
        for at in range(0, len(logs), width(logs)):
            excess = _terms(line, rate, logs, at) - top
            if any_above(excess, -CUT):
                sums = sums + exp_below(excess)
        out[row] = top + np.log(total(sums))


@inlined
def _terms(line: Any, rate: float, logs: Any, at: int) -> Any:
    count = len(logs) - at
    return load_some(logs, at, count, -np.inf) - load_some(line, at, count, 0.0) * rate


@compiled
def sparse_rows(starts: Any, columns: Any, log_kernel: Any, batch: Any, out: Any) -> None:
    """Set each row of `out` to the soft minimum of that row of `batch`, for a CSR matrix."""
    for k in range(len(batch)):
        for row in range(len(starts) - 1):
            top, sums = -np.inf, 0.0
            for entry in range(starts[row], starts[row + 1]):
                top = max(top, batch[k, columns[entry]] + log_kernel[entry])
            for entry in range(starts[row], starts[row + 1]):
                excess = batch[k, columns[entry]] + log_kernel[entry] - top
                if excess > -CUT:
                    sums += np.exp(excess)
            out[k, row] = top + np.log(sums)
