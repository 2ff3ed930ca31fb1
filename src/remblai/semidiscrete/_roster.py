"""The user's sites against the solver's, which are distinct and keep neighbours close in memory."""

from typing import Any, NamedTuple

import numpy as np

from remblai.semidiscrete._cells import tree

FINEST = 2.0**-30
"""Working points that are closer count as equal: a step in floats could not place their facet."""

_MIXERS = np.array([0.8191725133961645, 0.6710436067037893, 0.5497004779019703, 0.4502995220980297])


class Roster(NamedTuple):
    """Who is who.

    Attributes
    ----------
    cells, portions
        For each of the user's sites, its cell and how much of that it gets. Equal sites share a
        cell. A site without mass has a portion of zero.
    leaders
        For each cell, the first of the user's sites that has it.
    """

    cells: np.ndarray
    portions: np.ndarray
    leaders: np.ndarray


def enrol(keys: np.ndarray, ndim: int, masses: np.ndarray, resolution: float = 0.0) -> Roster:
    """Give one cell to each distinct row of `keys`, whose first `ndim` columns are positions.

    Rows that differ by much less than `resolution` count as equal.
    """
    present = masses.nonzero()[0]
    firsts = _first_equals(keys.take(present, axis=0), ndim, resolution)
    leaders = present[firsts == np.arange(len(firsts))]
    leaders = leaders[tree.arrange(keys[leaders, :ndim], leaf_size=2)]
    cells = np.zeros(len(keys), np.intp)
    cells[leaders] = np.arange(len(leaders))
    cells[present] = cells[present[firsts]]
    return Roster(cells, masses / np.bincount(cells, masses)[cells], leaders)


def _first_equals(keys: np.ndarray, ndim: int, resolution: float) -> np.ndarray:
    """Return, for each row, the first row that counts as equal to it."""
    # Only rows that are close along one odd direction need the sort by rows, which is slow.
    along: Any = sum(column * mixer for column, mixer in zip(keys.T, _MIXERS, strict=False))
    order, firsts = along.argsort(), np.arange(len(keys))
    close = (along[order[1:]] - along[order[:-1]] <= 3 * resolution).nonzero()[0]
    if not len(close):
        return firsts
    suspects = np.union1d(order[close], order[close + 1])
    # Each axis can part a close pair in only one of these staggered lattices.
    for stagger in np.arange(ndim + 1 if resolution else 1) / (ndim + 1):
        rows = np.floor(keys[suspects] / resolution + stagger) if resolution else keys[suspects]
        _, kept, groups = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        merged = np.arange(len(keys))
        merged[suspects] = suspects[kept[groups]]
        firsts, suspects = merged[firsts], suspects[np.sort(kept)]
    return firsts


def in_order(count: int) -> Roster:
    """Return the roster of sites that are the solver's own."""
    return Roster(np.arange(count), np.ones(count), np.arange(count))
