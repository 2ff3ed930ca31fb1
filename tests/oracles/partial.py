"""Partial assignment on the line by dynamic programming, and sliced costs by brute force."""

import numpy as np


def least_partial_cost(x, y):
    """Return the least Σ (x − y)² over injective matches of x into y."""
    y = np.sort(y)
    best = np.zeros(len(y) + 1)  # best[j] matches the points so far within y[:j].
    for point in np.sort(x):
        best = np.r_[np.inf, np.minimum.accumulate(best[:-1] + (point - y) ** 2)]
    return best[-1]


def plane_sliced_distance(x, y, p=2, n_angles=720):
    """Return the sliced distance of 2-D clouds, by repeating both to a common size."""
    angles = np.linspace(0, np.pi, n_angles, endpoint=False)
    directions = np.array([np.cos(angles), np.sin(angles)])
    size = np.lcm(len(x), len(y))
    x, y = (np.sort(np.repeat(z, size // len(z), axis=0) @ directions, axis=0) for z in (x, y))
    return np.mean(np.abs(x - y) ** p) ** (1 / p)
