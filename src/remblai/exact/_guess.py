"""Guess the columns' potentials for a small matrix. Any guess is right; a good one saves pivots."""

import math

import numpy as np

from remblai._core.compile import inlined, step

_FIRST_BLUR = 1 / 6  # As a share of the mean reduced cost.
_STAGES, _STEPS = 4, 6


@step
def column_means(matrix: np.ndarray, supply: np.ndarray, total: float, v: np.ndarray) -> float:
    """Set v to the columns' mean costs, and return the size of a typical cost."""
    size = 0.0
    for row in range(len(matrix)):
        share = supply[row] / total
        for column in range(len(v)):
            v[column] += share * matrix[row, column]
    for column in range(len(v)):
        size += (abs(v[column]) + abs(matrix[column % len(matrix), column])) / (2 * len(v))
    return size


@step
def sharpen(
    matrix: np.ndarray, supply: np.ndarray, demand: np.ndarray, v: np.ndarray, room: np.ndarray
) -> None:
    """Improve v by a few Sinkhorn steps. `room` is zeros for two kernels and two scalings."""
    n_rows, n_columns = matrix.shape
    kernel, transposed = room[: matrix.size], room[matrix.size : 2 * matrix.size]
    x, y = room[2 * matrix.size : 2 * matrix.size + n_rows], room[2 * matrix.size + n_rows :]
    blur = _FIRST_BLUR * _reduce(matrix, v, kernel)
    for entry in range(len(kernel)):  # Near enough to exp(-reduced / blur), and it vectorises.
        kernel[entry] = (1 / (1 + kernel[entry] * (0.125 / blur))) ** 8
    for row in range(np.uint64(n_rows)):
        for column in range(np.uint64(n_columns)):
            transposed[column * np.uint64(n_rows) + row] = kernel[
                row * np.uint64(n_columns) + column
            ]
    for column in range(n_columns):
        y[column] = demand[column]

    for stage in range(_STAGES):
        if stage > 0:  # Squaring all halves the blur.
            _square(room)
            for column in range(n_columns):
                y[column] /= max(demand[column], 1e-300)
            blur /= 2
        for _ in range(_STEPS):
            _scale(transposed, y, supply, x)
            _scale(kernel, x, demand, y)
    for column in range(n_columns):
        gain = blur * math.log(y[column] / demand[column])
        v[column] += gain if abs(gain) < np.inf else 0.0


@inlined
def _reduce(matrix: np.ndarray, v: np.ndarray, reduced: np.ndarray) -> float:
    """Write the reduced costs, which are zero at each row's best, and return their mean."""
    total = 0.0
    for row in range(len(matrix)):
        line, u = reduced[row * len(v) : (row + 1) * len(v)], np.inf
        for column in range(len(v)):
            line[column] = matrix[row, column] - v[column]
            u = u if u < line[column] else line[column]
            total += line[column]
        for column in range(len(v)):
            line[column] -= u
        total -= u * len(v)
    return total / matrix.size


@step
def _scale(kernel: np.ndarray, given: np.ndarray, masses: np.ndarray, out: np.ndarray) -> None:
    """Write masses / (given @ kernel)."""
    for column in range(len(out)):
        out[column] = 0.0
    for row in range(len(given)):
        line, factor = kernel[row * len(out) : (row + 1) * len(out)], given[row]
        for column in range(len(out)):
            out[column] += factor * line[column]
    for column in range(len(out)):
        out[column] = masses[column] / out[column]


@inlined
def _square(values: np.ndarray) -> None:
    for index in range(len(values)):
        values[index] *= values[index]
