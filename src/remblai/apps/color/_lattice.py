"""A smooth function of colour, held at the nodes of a cubic lattice and fitted to samples."""

from typing import NamedTuple

import numpy as np

from remblai.apps.color import _kernels

_SIDES = (3, 5, 9, 17, 33)
_PRIOR = 0.5  # In samples: a node that is near fewer mostly keeps the coarser lattice's value.


class Lattice(NamedTuple):
    """Values shaped (side, side, side, 3), over a `box` of lowest colour and widths."""

    nodes: np.ndarray
    box: np.ndarray

    def at(self, colours: np.ndarray) -> np.ndarray:
        """Interpolate at colours shaped (3, n)."""
        values = np.empty_like(colours)
        _kernels.look_up(self.nodes.reshape(-1), len(self.nodes), self.box, colours, values)
        return values


def bounding_box(colours: np.ndarray) -> np.ndarray:
    """Return the lowest colour and the widths, which are never zero."""
    return np.array([colours.min(axis=1), np.ptp(colours, axis=1) + 1e-20], np.float32)


def scattered(values: np.ndarray, colours: np.ndarray, box: np.ndarray, side: int) -> np.ndarray:
    """Return the rows of `values` summed onto a lattice, a channel for each row."""
    sums = np.zeros((side, side, side, len(values)))
    _kernels.scatter(values, box, colours, sums)
    return sums


def fitted(colours: np.ndarray, values: np.ndarray) -> Lattice:
    """Return a lattice that follows `values` where colours are many, and is smooth elsewhere.

    Each finer lattice adds the local mean of what the coarser ones missed.
    """
    box = bounding_box(colours)
    nodes = np.broadcast_to(values.mean(axis=1), (2, 2, 2, 3))
    missed = np.ones((4, colours.shape[1]), np.float32)  # The last row counts the samples.
    for side in _SIDES:
        nodes = _along_each_axis(_tents(side, len(nodes), 1), nodes).astype(np.float32, order="C")
        missed[:3] = values - Lattice(nodes, box).at(colours)
        sums = _along_each_axis(_tents(side, side, 2) / 2, scattered(missed, colours, box, side))
        nodes += sums[..., :3] / (sums[..., 3:] + _PRIOR)
    return Lattice(nodes, box)


def _tents(n_places: int, n_nodes: int, width: float) -> np.ndarray:
    """Return the height of a tent on each node, at evenly spaced places."""
    distances = np.subtract.outer(np.linspace(0, n_nodes - 1, n_places), np.arange(n_nodes))
    return np.maximum(1 - np.abs(distances) / width, 0)


def _along_each_axis(matrix: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    for _ in range(3):
        nodes = np.tensordot(matrix, nodes, (1, 2))
    return nodes
