"""The grid kernel in plain Array API calls: for any device, and the compiled kernel's oracle."""

import math

import numpy as np

from remblai._core.arrays import Array, like, log_sum_exp, namespace
from remblai._core.threads import spans
from remblai.entropic._kernel import Kernel
from remblai.spaces.grid import Grid

_MOST_TERMS = 2**24


class PortableGridKernel(Kernel):
    """exp(−|x − y|² / gamma) on a grid, for arrays of the library, type and device of `model`."""

    def __init__(self, grid: Grid, gamma: float, model: Array) -> None:
        self._log_taps = [like(-squares / gamma, model) for squares in _axis_costs(grid)]

    def softmin(self, logs: Array) -> Array:
        """Return ``log(K · exp(logs))``, by a log-sum-exp along one axis after another."""
        xp, values = namespace(logs), logs
        batch = math.prod(logs.shape[:-1])
        for log_taps in self._log_taps:
            # Each pass moves its axis from the front to the back, so all end in their order.
            side = log_taps.shape[0]
            lines = xp.reshape(xp.reshape(values, (batch, side, -1)).mT, (-1, 1, side))
            parts = spans(lines.shape[0], max(1, _MOST_TERMS // side**2))
            values = xp.concat([log_sum_exp(lines[part, ...] + log_taps, axis=2) for part in parts])
        return xp.reshape(values, logs.shape)


def _axis_costs(grid: Grid) -> list[np.ndarray]:
    costs = []
    for side, spacing, periodic in zip(grid.shape, grid.spacing, grid.periodic, strict=True):
        steps = abs(np.subtract.outer(np.arange(side), np.arange(side)))
        costs.append((spacing * (np.minimum(steps, side - steps) if periodic else steps)) ** 2)
    return costs
