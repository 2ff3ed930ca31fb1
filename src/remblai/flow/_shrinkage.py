"""The half of a Douglas–Rachford step that shortens a field, which is the proximal map of |J|."""

import numpy as np

from remblai._core.compile import compiled

_RELAXATION = 1.9
_CHUNK = 1024


class Shrinkage:
    """Keeps the splitting's variable z. Each element's z is shortened by its own threshold."""

    def __init__(self, start: np.ndarray, thresholds: np.ndarray) -> None:
        self._field, self._kept = start.copy(), np.ones_like(start[0])
        self.thresholds = thresholds.astype(start.dtype)

    def reflect(self, correction: np.ndarray) -> np.ndarray:
        """Take what made the last reflection feasible, over the thresholds, and return the next.

        The result takes the place of `correction`.
        """
        _reflect(self._field, self._kept, self.thresholds, correction)
        return correction

    def shrunk_lengths(self) -> np.ndarray:
        """Return the lengths of the shortened field, which is sparse but not quite feasible."""
        return self._kept * lengths(self._field)

    def retune(self, thresholds: np.ndarray) -> np.ndarray:
        """Change the thresholds, keeping the flux and the dual field, and return the reflection."""
        stretch = self._kept + (1 - self._kept) * (thresholds / self.thresholds)
        self._field *= stretch
        self._kept /= stretch
        self.thresholds = thresholds.astype(self._field.dtype)
        return self._field * (2 * self._kept - 1)


def lengths(field: np.ndarray) -> np.ndarray:
    """Return the length of a field on each element."""
    return np.sqrt(np.einsum("ke,ke->e", field, field))


@compiled
def _reflect(
    field: np.ndarray, kept: np.ndarray, thresholds: np.ndarray, correction: np.ndarray
) -> None:
    number = field.dtype.type
    zero, one, relaxation = number(0), number(1), number(_RELAXATION)
    squares = np.empty(_CHUNK, field.dtype)
    for start in range(0, len(kept), _CHUNK):
        span = slice(start, start + _CHUNK)
        shares, limits = kept[span], thresholds[span]
        squares[:] = zero
        for axis in range(len(field)):
            z, change = field[axis, span], correction[axis, span]
            for i in range(len(z)):
                z[i] += relaxation * ((shares[i] - one) * z[i] + limits[i] * change[i])
                squares[i] += z[i] * z[i]
        for i in range(len(shares)):
            share = one - limits[i] / np.sqrt(squares[i])
            shares[i] = share if share > zero else zero
        for axis in range(len(field)):
            z, reflection = field[axis, span], correction[axis, span]
            for i in range(len(z)):
                reflection[i] = (shares[i] + shares[i] - one) * z[i]
