"""Jonker and Volgenant's assignment on a sparse matrix: bids first, then augmenting paths."""

from typing import Any, NamedTuple

import numpy as np

from remblai._core.compile import compiled, inlined
from remblai.exact._paths import (
    INFEASIBLE,
    MOST_WORK,
    Matching,
    Search,
    begin,
    follow_path,
    is_over,
    limit,
    open_search,
    pop,
    relax,
)

_BIDS_PER_ROW = 256


class Compressed(NamedTuple):
    """The allowed pairs, row by row."""

    starts: np.ndarray
    columns: np.ndarray
    costs: np.ndarray


@compiled
def augment_sparse(pairs: Compressed, column_of: np.ndarray, v: np.ndarray, start: int) -> int:
    """Match rows from `start` on for a fraction of a second. Return the next, or `INFEASIBLE`."""
    (matching, search), work, stop = open_search(column_of, v), 0, start
    while stop < len(column_of) and work < MOST_WORK:
        row, bids = _bid(pairs, matching, stop)
        work, stop = work + 4 * bids * len(pairs.costs) // len(column_of), stop + 1
        if row >= 0:
            work += _find_path(pairs, matching, search, row)
            if limit(search) == np.inf:
                return INFEASIBLE
            follow_path(matching, search, row)
    return stop


@inlined
def _bid(pairs: Compressed, matching: Matching, row: int) -> tuple[int, int]:
    """Give a row its best column, at a v that makes it tie with the next. The loser bids on.

    Return the row that is left over, or -1, and the number of bids.
    """
    bids = 0
    while row >= 0 and bids < _BIDS_PER_ROW:
        best, second, chosen = np.inf, np.inf, np.uint32(0)
        for entry in range(np.uint64(pairs.starts[row]), np.uint64(pairs.starts[row + 1])):
            column = np.uint32(pairs.columns[entry])
            reduced = pairs.costs[entry] - matching.v[column]
            chosen = column if reduced < best else chosen
            best, second = min(best, reduced), min(second, max(best, reduced))
        loser, bids = matching.row_of[chosen], bids + 1
        if second == np.inf or (second == best and loser >= 0):
            break
        matching.v[chosen] -= second - best
        matching.column_of[row], matching.row_of[chosen], row = chosen, row, loser
    return row, bids


@inlined
def _find_path(pairs: Compressed, matching: Matching, search: Search, row: int) -> int:
    """Search until nothing queued is nearer than a free column. Return the work done."""
    begin(search, row)
    work = 0
    while True:
        for entry in range(pairs.starts[row], pairs.starts[row + 1]):
            column: Any = np.int64(pairs.columns[entry])
            distance = search.base[row] + (pairs.costs[entry] - matching.v[column])
            if distance < min(search.distance[column], limit(search)):
                relax(matching, search, row, column, distance)
        work += 100 + 4 * (pairs.starts[row + 1] - pairs.starts[row])
        if is_over(search):
            return work
        column = pop(search)
        row = matching.row_of[column]
        entry = pairs.starts[row]
        while pairs.columns[entry] != column:
            entry += 1
        search.base[row] = search.distance[column] - (pairs.costs[entry] - matching.v[column])
