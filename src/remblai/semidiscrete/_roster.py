"""The user's sites against the solver's, which are distinct and keep neighbours close in memory."""

from typing import NamedTuple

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
    leaders, groups = np.flatnonzero(masses), np.arange(np.count_nonzero(masses))
    # Each axis can part a close pair in only one of these staggered lattices.
    for stagger in np.arange(ndim + 1 if resolution else 1) / (ndim + 1):
        rows = keys if len(leaders) == len(keys) else keys[leaders]
        rows = np.floor(rows / resolution + stagger) if resolution else rows
        if _may_repeat(rows):
            _, firsts, merged = np.unique(rows, axis=0, return_index=True, return_inverse=True)
            ranks = np.argsort(np.argsort(firsts))
            leaders, groups = leaders[np.sort(firsts)], ranks[merged[groups]]
    order = tree.arrange(keys[leaders, :ndim], leaf_size=2)
    places, cells = np.empty(len(order), np.intp), np.zeros(len(keys), np.intp)
    places[order] = np.arange(len(order))
    cells[masses > 0] = places[groups]
    return Roster(cells, masses / np.bincount(cells, masses)[cells], leaders[order])


def _may_repeat(rows: np.ndarray) -> bool:
    """Rule out equal rows, fifty times faster than finding them."""
    mixed = np.sort(sum(column * mixer for column, mixer in zip(rows.T, _MIXERS, strict=False)))
    return bool((mixed[1:] == mixed[:-1]).any())


def in_order(count: int) -> Roster:
    """Return the roster of sites that are the solver's own."""
    return Roster(np.arange(count), np.ones(count), np.arange(count))
