"""Draw weighted points: which of them, where on the page, and how large."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

_MOST_DOTS = 20_000


def sample(masses: np.ndarray, count: int = _MOST_DOTS) -> np.ndarray:
    """Return up to `count` indices that hold mass, evenly spaced in it."""
    if np.count_nonzero(masses) <= count:
        return np.flatnonzero(masses)
    levels = np.cumsum(masses, dtype=np.float64)
    return np.unique(np.searchsorted(levels, (np.arange(count) + 0.5) / count * levels[-1]))


def size(count: float) -> float:
    """Return the marker size at which so many dots stay apart."""
    return float(np.clip(150 / count**0.5, 2, 8))


def draw(axes: Axes, places: np.ndarray, masses: np.ndarray, **style: Any) -> None:
    """Draw dots whose areas follow their masses."""
    shown = sample(masses)
    shares = masses[shown] / masses.sum()
    if len(shown) < np.count_nonzero(masses):  # A dot then stands for its neighbours too.
        shares = np.maximum(shares, 1 / _MOST_DOTS)
    typical = shares @ shares / shares.sum()
    areas = size(1 / typical) ** 2 / 3 * shares / typical
    x, y = places[shown].T
    axes.scatter(x, y, areas, linewidths=0, **style)


def flat_view(*clouds: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return the projection on the two coordinates in which `clouds` spread most."""
    kept = np.sort(np.argsort(-np.ptp(np.concatenate(clouds), axis=0))[:2])
    return lambda points: points[..., kept]


def map_view(directions: np.ndarray) -> np.ndarray:
    """Return longitudes and latitudes, in degrees."""
    x, y, z = directions.T
    return np.degrees(np.column_stack((np.arctan2(y, x), np.arctan2(z, np.hypot(x, y)))))
