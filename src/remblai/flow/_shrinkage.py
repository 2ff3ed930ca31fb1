"""The half of a Douglas–Rachford step that shortens a field, which is the proximal map of |J|.

A field is shaped (d, sides × elements). Along each axis a triangle has one side and a cell two.
The length |J| takes the mean size of each axis's sides, so its dual takes the larger.

Shortening z by a threshold τ takes from each side at most its axis's cut θ, where |θ| = τ. If the
shortened sides add up to a length λτ, then θ is the greater of (larger side) / (1 + λ) and
(both sides) / (2 + λ). Newton's method finds λ from its last value. For one side 1 / |θ| is linear
in λ, so one step is exact. For two it has kinks: one step lets the splitting cycle, and two do not.
"""

from typing import Any

import numpy as np

from remblai._core.compile import compiled, inlined
from remblai._numerics.lane_memory import load_some, splat, store_some, width
from remblai._numerics.lanes import maximum, minimum, square_root, where_above

_RELAXATION = 1.9
_CHUNK = 512


class Shrinkage:
    """Keeps the splitting's variable z. Each element's z is shortened by its own threshold."""

    def __init__(self, start: np.ndarray, thresholds: np.ndarray) -> None:
        self._thresholds = thresholds.astype(start.dtype)
        self._field = start.reshape(len(start), -1, len(thresholds)).copy()
        self._reflection, self._survivals = start.copy(), np.zeros_like(self._thresholds)

    def reflect(self, correction: np.ndarray) -> np.ndarray:
        """Take what made the last reflection feasible, over the thresholds, and return the next.

        The next call overwrites the result.
        """
        _reflect(self._field, self._reflection, self._survivals, self._thresholds, correction)
        return self._reflection

    def corrected(self, correction: np.ndarray) -> np.ndarray:
        """Return the feasible flux, in the place of `correction`."""
        correction.reshape(self._field.shape)[:] *= self._thresholds
        correction += self._reflection
        return correction

    def shrunk_lengths(self) -> np.ndarray:
        """Return the lengths of the shortened field, which is sparse but not quite feasible."""
        return self._survivals * self._thresholds / self._field.shape[1]

    def retune(self, thresholds: np.ndarray) -> np.ndarray:
        """Change the thresholds, keeping the flux and the dual field, and return the reflection."""
        ratios = (thresholds / self._thresholds).astype(self._field.dtype)
        reflection = self._reflection.reshape(self._field.shape)
        more_cut = self._field - reflection
        more_cut *= (ratios - 1) / 2
        self._field += more_cut
        reflection -= more_cut
        self._survivals /= ratios
        self._thresholds[:] = thresholds
        return self._reflection


@compiled
def _reflect(
    field: np.ndarray,
    reflection: np.ndarray,
    survivals: np.ndarray,
    thresholds: np.ndarray,
    correction: np.ndarray,
) -> None:
    """Move z on, update each element's λ in `survivals`, and take the cuts from z twice."""
    ndim, n_sides, n = field.shape
    # Each stage is a loop of its own, so that the long waits for roots and quotients overlap.
    for first in range(0, n, _CHUNK):
        stop, lanes = min(first + _CHUNK, n), width(field)
        for side in range(0, field.size, n):
            for at in range(first, stop, lanes):
                z = load_some(field, side + at, n - at, 0)
                taken = (z - load_some(reflection, side + at, n - at, 0)) * 0.5
                limit = load_some(thresholds, at, n - at, 0)
                change = limit * load_some(correction, side + at, n - at, 0)
                store_some(field, side + at, n - at, z + (change - taken) * _RELAXATION)
        for _ in range(n_sides):
            for at in range(first, stop, lanes):
                limit = load_some(thresholds, at, n - at, 1)
                survival = _improved(field, at, limit, load_some(survivals, at, n - at, 0))
                store_some(survivals, at, n - at, survival)
        for at in range(first, stop, lanes):
            shares = _shares(load_some(survivals, at, n - at, 0))
            for axis in range(ndim):
                cut = _cut(field, axis, at, shares)[0]
                for side in range(axis * n_sides, (axis + 1) * n_sides):
                    z = load_some(field, side * n + at, n - at, 0)
                    taken = minimum(maximum(z, 0 - cut), cut)
                    store_some(reflection, side * n + at, n - at, z - taken - taken)


@inlined
def _improved(field: np.ndarray, at: int, limit: Any, survival: Any) -> Any:
    """Return λ after a Newton step towards 1 / |θ| = 1 / τ, or zero if the field is."""
    shares, squares, decline = _shares(survival), splat(field, 0), splat(field, 0)
    for axis in range(len(field)):
        cut, share = _cut(field, axis, at, shares)
        squares, decline = squares + cut * cut, decline + cut * cut * share
    return maximum(survival + (square_root(squares) / limit - 1) * (squares / decline), 0)


@inlined
def _shares(survival: Any) -> tuple[Any, Any]:
    """Return 1 / (1 + λ) and 1 / (2 + λ), by one division."""
    inverse = 1 / ((survival + 1) * (survival + 2))
    return (survival + 2) * inverse, (survival + 1) * inverse


@inlined
def _cut(field: np.ndarray, axis: int, at: int, shares: tuple[Any, Any]) -> tuple[Any, Any]:
    """Return θ along an axis, and which of the `shares` gave it."""
    _, n_sides, n = field.shape
    larger = both = splat(field, 0)
    for side in range(axis * n_sides, (axis + 1) * n_sides):
        z = load_some(field, side * n + at, n - at, 0)
        size = maximum(z, 0 - z)
        larger, both = maximum(larger, size), both + size
    alone, together = larger * shares[0], both * shares[1]
    return maximum(alone, together), where_above(alone, together, shares[0], shares[1])
