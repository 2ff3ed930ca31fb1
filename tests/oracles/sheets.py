"""Flat triangle meshes, on which distances are known."""

import numpy as np


def sheet(side, jitter=0.0):
    """Return the vertices and faces of the unit square, with `side` vertices along each edge."""
    cells = np.indices((side, side)).reshape(2, -1).T
    inner = ((cells > 0) & (cells < side - 1)).all(axis=1, keepdims=True)
    noise = np.random.default_rng(0).uniform(-jitter, jitter, cells.shape) * inner
    corners = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    faces = np.r_[corners + np.array([0, side, side + 1]), corners + np.array([0, side + 1, 1])]
    return (cells + noise) / (side - 1), faces
