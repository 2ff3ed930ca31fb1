"""Estimate how far an iteration is from its limit.

One step's change says little: the slowest modes lose only (blur / diameter)² of their error a
step, and debiasing converges like a power of the step count. So we compare iterates whose step
counts are a factor of two apart, and sum the geometric series of such differences that remains.
"""

import math

from remblai._core.arrays import Array, namespace

_CHECKS_PER_DOUBLING = 3
_SLOWEST_RATIO = 0.9


class DistanceToLimit:
    """Tracks an upper estimate, `error`, of the L1 distance from an iterate to the limit.

    The slowest modes need `patience` steps to show themselves. Until then the estimate is
    inflated, so that only iterates that barely move can pass.
    """

    def __init__(self, patience: float) -> None:
        self.error = math.inf
        self._patience = patience
        self._next_check = 0.0
        self._iterates: list[Array] = []
        self._changes: list[float] = []

    def glance(self, violation: float) -> None:
        """Cut the wait if `violation` is tiny even for the slowest mode of a plain barycenter."""
        self.error = min(self.error, violation * max(4 * self._patience**2, 100))

    def is_due(self, n_steps: int) -> bool:
        """Tell whether to `observe` the iterate after this many steps."""
        return n_steps >= self._next_check

    def observe(self, n_steps: int, iterate: Array, violation: float) -> None:
        """Update the estimate, given how far the iterate is from meeting its constraints.

        While mass waits to cross a gap the iterate stands still, and only `violation` shows it.
        """
        self._next_check = n_steps * 2 ** (1 / _CHECKS_PER_DOUBLING)
        xp = namespace(iterate)
        # While the error is far above its rounding, float32 will do, and volumes need the room.
        self._iterates.append(xp.astype(iterate, xp.float32) if violation > 1e-5 else iterate)
        if len(self._iterates) <= _CHECKS_PER_DOUBLING:
            return
        change = max(float(xp.sum(xp.abs(iterate - earlier))) for earlier in self._iterates[:-1])
        del self._iterates[0]
        self._changes.append(change)
        if len(self._changes) <= _CHECKS_PER_DOUBLING:
            return
        ratio = min(change / (self._changes[-1 - _CHECKS_PER_DOUBLING] or 1.0), _SLOWEST_RATIO)
        hidden = (self._patience / n_steps) ** 4
        self.error = 3 * change * max(1.0, ratio / (1 - ratio), hidden) + 2 * violation
