"""Assignment by shortest augmenting paths, looking at each row's few cheapest columns first.

Rows join the matching one at a time, each by Dijkstra's search for a free column. A row that the
search reaches offers only its shortlist, and queues "the rest of me" at the shortlist's last
value. Potentials only fall, so that value stays a lower bound, and few rows are ever read again.
"""

from typing import Any, NamedTuple

import numpy as np

from remblai._core.compile import compiled, inlined, step
from remblai.exact._shortlist import Shortlist, offer_row

INVALID, INFEASIBLE = -1, -2
_LENGTH = 8
_MOST_WORK = 2**28


class _Matching(NamedTuple):
    column_of: np.ndarray
    row_of: np.ndarray
    v: np.ndarray


class _Search(NamedTuple):
    """Items are the columns, and then one for the rest of each row. `heap` counts from 1.

    A column's `distance` is infinite until it is in `touched`. `sizes` holds the lengths of `heap`
    and of `touched`, and the nearest free column. `base` is a reached row's distance minus its u.
    """

    distance: np.ndarray
    heap: np.ndarray
    place: np.ndarray
    via: np.ndarray
    touched: np.ndarray
    base: np.ndarray
    sizes: np.ndarray


_QUEUED, _TOUCHED, _FREE = range(3)
_SETTLED = -1


@compiled
def augment(costs: np.ndarray, column_of: np.ndarray, v: np.ndarray, start: int) -> int:
    """Match rows from `start` on for a fraction of a second, and return the next one.

    There are no more rows than columns. It may return `INVALID` or `INFEASIBLE` instead.
    """
    n_rows, n_columns = costs.shape
    items = n_rows + n_columns + 1
    whole, real = np.zeros((6, items), np.int64), np.zeros((2, items))
    matching = _Matching(column_of, whole[0], v)
    search = _Search(real[0], whole[1], whole[2], whole[3], whole[4], real[1], whole[5])
    lists = Shortlist(np.zeros((n_rows, _LENGTH), np.int32), np.zeros((n_rows, _LENGTH)), 0.0)
    for item in range(items):
        matching.row_of[item], search.distance[item] = -1, np.inf
    for row in range(n_rows):
        lists.values[row, _LENGTH - 1] = -np.inf  # Not listed yet.
        if row < start:
            matching.row_of[column_of[row]] = row

    work, row = 0, start
    while row < n_rows and work < _MOST_WORK:
        if not is_valid(costs[row]):  # Checked now, the row is read from memory only once.
            return INVALID
        work += _find_path(costs, matching, lists, search, row)
        if search.sizes[_FREE] == items - 1:
            return INFEASIBLE
        _follow_path(matching, search, row)
        row += 1
    return row


@step
def is_valid(costs: np.ndarray) -> bool:
    """Tell whether a row is free of NaN and -inf."""
    valid = 0
    for index in range(len(costs)):
        valid += costs[index] > -np.inf
    return valid == len(costs)


@step
def _find_path(
    costs: np.ndarray, matching: _Matching, lists: Shortlist, search: _Search, start: int
) -> int:
    """Search until nothing queued is nearer than a free column. Return the work done."""
    n_columns, work, row = costs.shape[1], 0, start
    search.sizes[_FREE], search.base[start] = len(search.distance) - 1, 0.0
    while True:
        if row >= 0:
            work += _reach(costs, matching, lists, search, row)
        if search.sizes[_QUEUED] == 0 or search.distance[search.heap[1]] >= _limit(search):
            return work
        item = _pop(search)
        if item < n_columns:
            row = matching.row_of[item]
            search.base[row] = search.distance[item] - (costs[row, item] - matching.v[item])
        else:
            row, work = -1, work + 3 * n_columns
            _read_row(costs, matching, search, item - n_columns)
            _list(costs, matching, lists, item - n_columns)


@inlined
def _reach(
    costs: np.ndarray, matching: _Matching, lists: Shortlist, search: _Search, row: int
) -> int:
    n_columns, work = costs.shape[1], 100
    if lists.values[row, _LENGTH - 1] == -np.inf:
        _list(costs, matching, lists, row)
        work += n_columns
    for place in range(_LENGTH):
        column = lists.columns[row, place]
        distance = search.base[row] + (costs[row, column] - matching.v[column])
        if distance < min(search.distance[column], _limit(search)):
            _relax(matching, search, row, np.int64(column), distance)
    rest = search.base[row] + lists.values[row, _LENGTH - 1]
    if rest < _limit(search):
        _queue(search, n_columns + row, rest)
    return work


@step
def _list(costs: np.ndarray, matching: _Matching, lists: Shortlist, row: int) -> None:
    for place in range(_LENGTH):
        lists.values[row, place] = np.inf
    offer_row(lists, row, costs, matching.v)


@step
def _read_row(costs: np.ndarray, matching: _Matching, search: _Search, row: int) -> None:
    base, limit = search.base[row], _limit(search)
    for column in range(costs.shape[1]):
        distance = base + (costs[row, column] - matching.v[column])
        if distance < min(search.distance[column], limit):
            _relax(matching, search, row, column, distance)
            limit = _limit(search)


@inlined
def _limit(search: _Search) -> float:
    return search.distance[search.sizes[_FREE]]


@step
def _relax(matching: _Matching, search: _Search, row: int, column: Any, distance: float) -> None:
    if search.place[column] == _SETTLED:  # Only rounding can undercut it.
        return
    search.via[column] = row
    if matching.row_of[column] < 0:
        _touch(search, column, distance)
        search.sizes[_FREE] = column
    else:
        _queue(search, column, distance)


@inlined
def _touch(search: _Search, item: int, distance: float) -> None:
    if search.distance[item] == np.inf:
        search.touched[search.sizes[_TOUCHED]] = item
        search.sizes[_TOUCHED] += 1
    search.distance[item] = distance


@step
def _queue(search: _Search, item: int, distance: float) -> None:
    """Add an item to the heap, or move it up."""
    _touch(search, item, distance)
    place = search.place[item]
    if place == 0:
        search.sizes[_QUEUED] += 1
        place = search.sizes[_QUEUED]
    while place > 1 and distance < search.distance[search.heap[place // 2]]:
        _put(search, search.heap[place // 2], place)
        place //= 2
    _put(search, item, place)


@inlined
def _pop(search: _Search) -> int:
    first, last = search.heap[1], search.heap[search.sizes[_QUEUED]]
    search.sizes[_QUEUED] -= 1
    place, count = 1, search.sizes[_QUEUED]
    while 2 * place <= count:
        child = 2 * place
        child += search.distance[search.heap[child + 1]] < search.distance[search.heap[child]]
        if child > count or search.distance[search.heap[child]] >= search.distance[last]:
            break
        _put(search, search.heap[child], place)
        place = child
    _put(search, last, place)
    search.place[first] = _SETTLED
    return first


@inlined
def _put(search: _Search, item: int, place: int) -> None:
    search.heap[place], search.place[item] = item, place


@step
def _follow_path(matching: _Matching, search: _Search, start: int) -> None:
    """Make the path tight, swap the pairs along it, and clear the search."""
    column, length = search.sizes[_FREE], _limit(search)
    for item in search.touched[: search.sizes[_TOUCHED]]:
        if item < len(matching.v) and search.distance[item] < length:
            matching.v[item] -= length - search.distance[item]
        search.distance[item], search.place[item] = np.inf, 0
    search.sizes[_QUEUED] = search.sizes[_TOUCHED] = 0
    row = -1
    while row != start:
        row = search.via[column]
        freed = matching.column_of[row]
        matching.column_of[row], matching.row_of[column] = column, row
        column = freed
