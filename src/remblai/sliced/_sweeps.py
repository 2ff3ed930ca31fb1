"""Balanced transport between sorted slices, one slice to a row.

`ends` are cumulative masses, which finish at exactly one: a row of them for each slice, or a single
row that serves all.
"""

import numpy as np

from remblai._core.compile import compiled


@compiled
def mean_destinations(
    x_ends: np.ndarray, y: np.ndarray, y_ends: np.ndarray, destinations: np.ndarray
) -> None:
    """Average the quantile function of y over the interval of mass of each x."""
    for row in range(len(y)):
        here, there = x_ends[row % len(x_ends)], y_ends[row % len(y_ends)]
        j, start = 0, 0.0
        for i in range(len(here)):
            # Summing offsets from the first y gives a point of no mass that y, not 0 / 0.
            first, level, offset = y[row, j], start, 0.0
            while there[j] < here[i]:
                offset += (there[j] - level) * (y[row, j] - first)
                level, j = there[j], j + 1
            offset += (here[i] - level) * (y[row, j] - first)
            destinations[row, i] = first + (offset / (here[i] - start) if offset else 0.0)
            start = here[i]


@compiled
def unsorted_shifts(
    x: np.ndarray, order: np.ndarray, destinations: np.ndarray, shifts: np.ndarray
) -> None:
    """Write how far each point is from its destination, at its place before sorting."""
    for row in range(len(x)):
        for i in range(x.shape[1]):
            shifts[row, np.uint64(order[row, i])] = destinations[row, i] - x[row, i]
