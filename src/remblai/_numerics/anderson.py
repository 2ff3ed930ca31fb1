"""Anderson acceleration of a fixed-point iteration x ← g(x), with a safeguard."""

import math

import numpy as np

from remblai._core.arrays import Array, namespace, to_numpy

_MOST_VALUES = 3 * 2**23
_TOLERATED_GROWTH = 1.5


def cycle_length(n_steps: int) -> int:
    """Return how many plain steps to take between two jumps, after `n_steps` in all.

    Jumps can keep undoing what plain steps achieve. They grow rarer, so that those prevail.
    """
    return 4 << max(0, n_steps.bit_length() - 8) // 2


class Anderson:
    """Jumps to the combination of recent images g(x) whose residuals cancel best.

    No variable jumps by more than `max_jump`, and a jump that makes the residual grow is undone.
    Histories hold differences, for which float32 is enough, and are shorter for large problems.
    """

    def __init__(self, max_jump: float, memory: int = 8) -> None:
        self._max_jump, self._memory = max_jump, memory
        self._last: tuple[Array, Array] | None = None
        self._changes: list[tuple[Array, Array]] = []
        self._gram = np.empty((0, 0))
        self._least, self._has_jumped = math.inf, False

    def propose(self, image: Array, residual: Array) -> Array:
        """Take g(x) and a weighted g(x) − x for the last proposal x, and return the next."""
        xp, flat = namespace(image), namespace(image).reshape(residual, (-1,))
        size = math.sqrt(xp.vecdot(flat, flat))
        if self._last and self._has_jumped and not size <= _TOLERATED_GROWTH * self._least:
            safe, self._last, self._changes = self._last[0], None, []
            self._least, self._has_jumped = math.inf, False
            return safe
        remembered = bool(self._last and size) and self._remember(image, flat)
        self._last, self._least = (image, flat), min(self._least, size)
        if not remembered:
            return image
        unit = xp.astype(flat / size, xp.float32)
        pulls = [float(xp.vecdot(change, unit)) for _, change in self._changes]
        # The ridge is at float32's rounding, below which the changes say nothing.
        shares = np.linalg.solve(self._gram + 1e-6 * np.eye(len(pulls)), pulls)
        moves = zip(shares * size, self._changes, strict=True)
        jump = sum(move * float(share) for share, (move, _) in moves)
        # The oldest pair goes now, so that the steps until the next call have its room.
        room = min(self._memory, _MOST_VALUES // flat.shape[0] // 2)
        del self._changes[: max(0, len(self._changes) + 1 - room)]
        self._has_jumped = True
        return image - xp.clip(jump, -self._max_jump, self._max_jump)

    def _remember(self, image: Array, residual: Array) -> bool:
        """Keep a pair of differences, scaled so that the residual's has length one."""
        assert self._last
        xp, move, change = namespace(image), image - self._last[0], residual - self._last[1]
        self._last = None
        length = math.sqrt(xp.vecdot(change, change))
        if not (0 < length < math.inf and float(xp.max(xp.abs(move))) < 1e30 * length):
            return False
        kept = len(self._changes)
        self._changes.append(
            (xp.astype(move / length, xp.float32), xp.astype(change / length, xp.float32))
        )
        gram = np.empty((kept + 1, kept + 1))
        gram[:kept, :kept] = self._gram[len(self._gram) - kept :, len(self._gram) - kept :]
        newest = self._changes[-1][1]
        gram[-1] = gram[:, -1] = to_numpy(
            xp.stack([xp.vecdot(old, newest) for _, old in self._changes])
        )
        self._gram = gram
        return True
