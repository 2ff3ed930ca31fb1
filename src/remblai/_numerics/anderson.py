"""Anderson acceleration of a fixed-point iteration x ← g(x), with a safeguard."""

import math

import numpy as np

from remblai._core.arrays import Array, like, namespace, to_numpy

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
        self._history: _History | None = None
        self._least, self._has_jumped = math.inf, False

    def propose(self, image: Array, residual: Array) -> Array:
        """Take g(x) and a weighted g(x) − x for the last proposal x, and return the next."""
        xp = namespace(image)
        flat = xp.reshape(residual, (-1,))
        size = math.sqrt(flat @ flat)
        if self._last and self._has_jumped and not size <= _TOLERATED_GROWTH * self._least:
            safe, self._last, self._history = self._last[0], None, None
            self._least, self._has_jumped = math.inf, False
            return safe
        history = self._remember(image, flat) if size else None
        self._last, self._least = (image, flat), min(self._least, size)
        if history is None:
            return image
        jump = xp.reshape(history.best_move(flat, size), image.shape)
        self._has_jumped = True
        return image - xp.clip(jump, -self._max_jump, self._max_jump)

    def _remember(self, image: Array, residual: Array) -> "_History | None":
        """Return the history with the latest pair of differences, if that can be used."""
        if not self._last:
            return None
        xp, move, change = namespace(image), image - self._last[0], residual - self._last[1]
        move, self._last = xp.reshape(move, (-1,)), None
        length = math.sqrt(change @ change)
        if not (0 < length < math.inf and math.sqrt(move @ move) < 1e30 * length):
            return None
        room = max(min(self._memory, _MOST_VALUES // change.shape[0] // 2), 1)
        history = self._history or _History(room, change)
        move /= length  # In place, since this is a large problem's peak of memory.
        change /= length
        history.add(move, change)
        # A single pair would only be replaced, so the steps until the next call get its room.
        self._history = history if room > 1 else None
        return history


class _History:
    """A ring of moves of the image, each with the change of the residual, of length one."""

    def __init__(self, room: int, model: Array) -> None:
        xp, shape = namespace(model), (room, model.shape[0])
        self._moves = xp.empty(shape, dtype=xp.float32, device=model.device)
        self._changes = xp.empty_like(self._moves)
        self._gram, self._count = np.empty((room, room)), 0

    def add(self, move: Array, change: Array) -> None:
        """Put a pair in the place of the oldest."""
        xp, slot = namespace(move), self._count % len(self._gram)
        self._moves[slot, :] = xp.astype(move, xp.float32, copy=False)
        self._changes[slot, :] = xp.astype(change, xp.float32, copy=False)
        self._count += 1
        n = min(self._count, len(self._gram))
        products = to_numpy(self._changes[:n, :] @ self._changes[slot, :])
        self._gram[slot, :n] = self._gram[:n, slot] = products
        self._gram[slot, slot] += 1e-6  # A ridge at float32's rounding.

    def best_move(self, residual: Array, size: float) -> Array:
        """Return the combination of moves whose changes come nearest a residual of that size."""
        xp, n = namespace(residual), min(self._count, len(self._gram))
        pulls = self._changes[:n, :] @ xp.astype(residual / size, xp.float32, copy=False)
        shares = np.linalg.solve(self._gram[:n, :n], to_numpy(pulls))
        return like(shares * size, pulls) @ self._moves[:n, :]
