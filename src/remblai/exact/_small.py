"""The network simplex in one compiled call, for a small matrix.

With a few hundred nodes it pays to keep every potential fresh, in one pass down the tree after
each pivot, as whole rows can then be priced with vector instructions.
"""

from typing import NamedTuple

import numpy as np

from remblai._core.compile import compiled, inlined, step
from remblai._numerics.lane_memory import load, load_some, splat, width
from remblai._numerics.lanes import largest, maximum
from remblai.exact._basis import (
    COLUMN_PHASE,
    ROW_PHASE,
    Basis,
    fill,
    list_arcs,
    peel,
    perturb,
    weigh,
)
from remblai.exact._guess import column_means, sharpen
from remblai.exact._shortlist import Shortlist, offer_row
from remblai.exact._simplex import NOISE, Tree, exchange, make_root

MOST_NODES = 560
_FEW_NODES = 60
_WISHES = 4
_ROWS_PER_BLOCK, _ENTRIES_PER_BLOCK = 16, 1000
_PIVOTS_PER_NODE = 100  # Far more than it takes, unless rounding is choosing them.
_PRECISION = 1e-11


class Answer(NamedTuple):
    """The arcs of the last tree with their shares of the mass, and all nodes' potentials."""

    rows: np.ndarray
    columns: np.ndarray
    shares: np.ndarray
    potentials: np.ndarray


@compiled
def solve_small(
    matrix: np.ndarray, supply: np.ndarray, demand: np.ndarray, total: float, answer: Answer
) -> tuple[int, float]:
    """Return the pivots and the duality gap, which is infinite if the costs are badly scaled."""
    n_rows, count = len(matrix), len(answer.potentials)
    v = answer.potentials[n_rows:]
    tolerance = NOISE * column_means(matrix, supply, total, v)
    if not tolerance < np.inf:
        return 0, np.inf
    if count > _FEW_NODES:
        sharpen(matrix, supply, demand, v, np.zeros(2 * matrix.size + count))

    rows, columns = np.zeros(n_rows * _WISHES, np.int32), np.zeros(n_rows * _WISHES, np.int32)
    wishes = Shortlist(columns.reshape(n_rows, _WISHES), np.zeros((n_rows, _WISHES)), tolerance)
    _wish(matrix, v, wishes, rows)
    left = np.zeros(count, np.complex128)
    perturb(supply, ROW_PHASE, left[:n_rows])
    perturb(demand, COLUMN_PHASE, left[n_rows:])
    basis = Basis(answer.rows, answer.columns, np.zeros(count - 1, np.complex128))
    fill(basis, left, np.ones(count, np.bool_), n_rows, rows, columns)

    for arc in range(count - 1):
        answer.shares[arc] = matrix[basis.rows[arc], basis.columns[arc]]
    parent, path, stamp = (
        np.zeros(count, np.uint32),
        np.zeros(count, np.uint32),
        np.zeros(count, np.int32),
    )
    tree = Tree(parent, left, np.zeros(count), answer.potentials, np.zeros(count), stamp, path)
    peel(basis, answer.shares, n_rows, tree)
    pivots = _optimise(
        matrix, tree, np.zeros(count + 1, np.uint32), np.zeros(count + 1, np.uint32), tolerance
    )

    list_arcs(tree, n_rows, basis)
    weigh(basis, supply, demand, total, answer.shares)
    scale = 0.0
    for arc in range(count - 1):
        scale += answer.shares[arc] * abs(matrix[basis.rows[arc], basis.columns[arc]])
    return pivots, tolerance if pivots >= 0 and tolerance <= _PRECISION * scale else np.inf


@step
def _wish(matrix: np.ndarray, v: np.ndarray, wishes: Shortlist, rows: np.ndarray) -> None:
    for row in range(len(matrix)):
        for place in range(_WISHES):
            rows[row * _WISHES + place], wishes.values[row, place] = row, np.inf
        offer_row(wishes, row, matrix, v)


@step
def _optimise(
    matrix: np.ndarray, tree: Tree, order: np.ndarray, spare: np.ndarray, tolerance: float
) -> int:
    """Pivot on the best arc of each block of rows. Return how often, or -1 if it never ends."""
    n_rows, count = len(matrix), len(tree.parent)
    u, v = tree.potential[:n_rows], tree.potential[n_rows:]
    filled, now = 0, 2 * count  # Past the stamps that hanging the tree has left.
    for node in range(count):
        filled = _list_path(tree, np.uint32(node), now, order, filled)
    _descend(tree, order)

    row = clean = pivots = 0
    while clean < n_rows:
        entering, gain = -1, 0.0
        for _turn in range(min(_ROWS_PER_BLOCK, 1 + _ENTRIES_PER_BLOCK // len(v), n_rows)):
            excess = _greatest_excess(matrix, row, v) + u[row]
            if excess > gain + tolerance:
                entering, gain = row, excess
            row, clean = row + 1 if row + 1 < n_rows else 0, clean + 1
        if entering >= 0:
            column = 0  # The first near-tie, so that units do not pick the plan.
            while v[column] - matrix[entering, column] + u[entering] < gain - tolerance / 2:
                column += 1
            clean, pivots, old_root = 0, pivots + 1, order[0]
            if pivots > _PIVOTS_PER_NODE * count:
                return -1
            root, end = np.uint32(entering), np.uint32(n_rows + column)
            make_root(tree, root, now)
            lower, upper, _ = exchange(tree, root, end, matrix[entering, column])
            _reorder(tree, (old_root, lower, upper), now + pivots, order, spare)
            order, spare = spare, order
            _descend(tree, order)
    return pivots


@inlined
def _greatest_excess(matrix: np.ndarray, row: int, v: np.ndarray) -> float:
    """Return the largest v - cost in a row."""
    count, lanes = len(v), width(v)
    most, start = splat(v, -np.inf), row * count
    if count < lanes:
        return largest(load_some(v, 0, count, -np.inf) - load_some(matrix, start, count, 0.0))
    for column in range(0, count, lanes):
        at = min(column, count - lanes)
        most = maximum(load(v, at) - load(matrix, start + at), most)
    return largest(most)


@inlined
def _list_path(tree: Tree, node: np.uint32, now: int, order: np.ndarray, filled: int) -> int:
    """Append a node to `order`, after those above it that are not yet stamped as listed."""
    depth = 0
    while tree.stamp[node] != now:
        tree.path[depth], tree.stamp[node] = node, now
        node, depth = tree.parent[node], depth + 1
    for index in range(depth):
        order[filled + index] = tree.path[depth - 1 - index]
    return filled + depth


@inlined
def _reorder(
    tree: Tree, ends: tuple[np.uint32, ...], now: int, old: np.ndarray, new: np.ndarray
) -> None:
    """List parents before children again. Only those on the paths to `ends` have changed."""
    listed = 0
    for end in ends:
        listed = _list_path(tree, end, now, new, listed)
    filled = np.uint64(listed)
    for index in range(len(tree.parent)):
        new[filled] = old[index]
        filled += np.uint64(tree.stamp[old[index]] != now)


@inlined
def _descend(tree: Tree, order: np.ndarray) -> None:
    tree.potential[order[0]] = 0.0
    for index in range(np.uint64(1), np.uint64(len(tree.parent))):
        node = order[index]
        tree.potential[node] = tree.cost[node] - tree.potential[tree.parent[node]]
