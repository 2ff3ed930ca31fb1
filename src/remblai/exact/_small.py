"""The whole solver in one compiled call, for problems so small that Python would be the cost."""

from typing import NamedTuple

import numpy as np

from remblai._core.compile import compiled, step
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
from remblai.exact._shortlist import Shortlist, offer_row
from remblai.exact._simplex import NOISE, Arcs, Tree, improve

MOST_PAIRS = 200 * 200
_LENGTH = 8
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
    """Return the pivots and the duality gap, infinite if the costs are too badly scaled."""
    (n_rows, n_columns), count = matrix.shape, len(answer.potentials)
    basis = Basis(answer.rows, answer.columns, np.empty(count - 1, np.complex128))
    tree = Tree(
        np.empty(count, np.uint32),
        np.zeros(count, np.complex128),
        np.zeros(count),
        answer.potentials,
        np.zeros(count),
        np.zeros(count, np.int32),
        np.zeros(count, np.uint32),
    )
    v, length = tree.potential[n_rows:], min(_LENGTH, n_columns)
    tolerance = NOISE * _column_means(matrix, supply, total, v)
    if not tolerance < np.inf:
        return 0, np.inf
    places = n_rows * length
    arcs = Arcs(np.zeros(places, np.int32), np.zeros(places, np.int32), np.zeros(places))
    best = Shortlist(arcs.columns.reshape(n_rows, length), np.zeros((n_rows, length)), tolerance)
    _choose(matrix, v, best, arcs)

    left = np.zeros(count, np.complex128)
    perturb(supply, ROW_PHASE, left[:n_rows])
    perturb(demand, COLUMN_PHASE, left[n_rows:])
    fill(basis, left, np.ones(count, np.bool_), n_rows, arcs.rows, arcs.columns)
    for arc in range(count - 1):
        answer.shares[arc] = matrix[basis.rows[arc], basis.columns[arc]]
    peel(basis, answer.shares, n_rows, tree)

    pivots = improve(tree, arcs, n_rows, 0, 2**62)[1]
    while True:
        _choose(matrix, v, best, arcs)
        more = improve(tree, arcs, n_rows, 0, 2**62)[1]
        if more == 0:
            break
        pivots += more

    list_arcs(tree, n_rows, basis)
    weigh(basis, supply, demand, total, answer.shares)
    gap, scale = tolerance, 0.0
    for row in range(n_rows):
        gap += supply[row] / total * max(tree.potential[row] - best.values[row, 0], 0.0)
    for arc in range(count - 1):
        scale += answer.shares[arc] * abs(matrix[basis.rows[arc], basis.columns[arc]])
    return pivots, gap if gap <= _PRECISION * scale else np.inf


@step
def _column_means(matrix: np.ndarray, supply: np.ndarray, total: float, v: np.ndarray) -> float:
    """Set v to the columns' mean costs, a fair first guess, and return their mean size."""
    for row in range(len(matrix)):
        for column in range(len(v)):
            v[column] += supply[row] / total * matrix[row, column]
    size = 0.0
    for mean in v:
        size += abs(mean) / len(v)
    return size


@step
def _choose(matrix: np.ndarray, v: np.ndarray, best: Shortlist, arcs: Arcs) -> None:
    """Make the arcs each row's shortlist, whose columns they share."""
    length = best.values.shape[1]
    for row in range(len(matrix)):
        for place in range(length):
            best.values[row, place] = np.inf
        offer_row(best, row, matrix, v)
        for arc in range(row * length, (row + 1) * length):
            arcs.rows[arc], arcs.costs[arc] = row, matrix[row, arcs.columns[arc]]
