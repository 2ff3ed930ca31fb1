"""Cheap summaries of histograms, from which a fit takes its scales and its starting point.

Two linear pictures of a barycenter bracket the truth. Where mass barely moves, it is near the
weighted mean of the atoms' cells. Where mass travels, its quantiles along any direction are near
the weighted mean of theirs. Starts are guessed in both pictures, and the loss picks between them.
"""

import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from remblai._core import checks
from remblai.spaces.grid import Grid

Picture = Callable[[np.ndarray], np.ndarray]
"""Maps rows of unit mass to rows of features in which barycenters are roughly linear."""

_N_BINS = 96
_LEVELS = (np.arange(16) + 0.5) / 16


def cells(rows: np.ndarray) -> np.ndarray:
    """Picture histograms as they are."""
    return rows


class Quantiles:
    """Pictures histograms by their quantiles along the axes and the diagonals between them."""

    def __init__(self, points: np.ndarray) -> None:
        axes = np.eye(points.shape[1])
        pairs = itertools.product(itertools.combinations(axes, 2), (1, -1))
        directions = np.array([*axes, *((a + sign * b) / math.sqrt(2) for (a, b), sign in pairs)])
        self._widths, blocks = [], []
        for direction in directions:
            along = points @ direction
            self._widths.append((np.ptp(along) or 1.0) / (_N_BINS - 1))
            bins = np.rint((along - along.min()) / self._widths[-1]).astype(np.int32)
            entries = np.ones(len(points)), bins, np.arange(len(points) + 1, dtype=np.int32)
            blocks.append(sparse.csr_array(entries, shape=(len(points), _N_BINS)))
        self._binnings = blocks

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Return the quantiles of each row, direction after direction."""
        features = []
        for binning, width in zip(self._binnings, self._widths, strict=True):
            masses = rows @ binning
            before = np.cumsum(masses, axis=1) - masses
            for level in _LEVELS:
                features.append(
                    width * np.clip((level - before) / (masses + 1e-30), 0, 1).sum(axis=1)
                )
        return np.stack(features, axis=1)


def natural_blur(quantiles: np.ndarray) -> float:
    """Return a blur at which some thirty steps carry mass as far as these data need.

    The loop spreads information like heat, so its depth must grow as spread · travel / blur².
    """
    by_direction = quantiles.reshape(len(quantiles), -1, len(_LEVELS))
    spread = math.sqrt(by_direction.var(axis=2).mean())
    travel = math.sqrt(by_direction.var(axis=0).mean())
    return min(0.85 * math.sqrt(spread * travel), spread / 3)


def default_scales(space: Grid, natural: float, blur: float | None) -> tuple[float, int]:
    """Return the blur, by default natural but over a cell, and a depth that suits it."""
    blur = max(natural, 1.5 * max(space.spacing)) if blur is None else checks.positive(blur, "blur")
    return blur, int(np.clip(30 * (natural / blur) ** 2 + 0.5, 24, 100))


def extremes(features: np.ndarray, count: int, first: int | None = None) -> list[int]:
    """Pick rows by successive projection: each is farthest from the flat through those before."""
    if first is None:
        first = int(np.argmax(np.linalg.norm(features - features.mean(axis=0), axis=1)))
    chosen, rest = [first], features - features[first]
    while len(chosen) < count:
        lengths = np.linalg.norm(rest, axis=1)
        chosen.append(int(np.argmax(lengths)))
        direction = rest[chosen[-1]] / (lengths.max() or 1.0)
        rest -= np.outer(rest @ direction, direction)
    return chosen


def nearest_weights(
    picture: Picture, atoms: np.ndarray, chunks: Iterable[np.ndarray]
) -> np.ndarray:
    """Return for each row the convex weights whose mean of the atoms is nearest in a picture."""
    corners = picture(atoms)
    centre = corners.mean(axis=0)
    scale = np.linalg.norm(corners - centre) or 1.0
    basis, triangle = np.linalg.qr((corners - centre).T / scale)
    # One heavy equation holds the sum at one, and light ones share weight among equal atoms.
    system = np.vstack([triangle, 1e-4 * np.eye(len(atoms)), np.full(len(atoms), 1e3)])
    tail = np.r_[np.zeros(len(atoms)), 1e3]
    targets = (row for chunk in chunks for row in (picture(chunk) - centre) @ basis / scale)
    weights = np.fromiter(
        (nnls(system, np.r_[row, tail])[0] for row in targets), (float, len(atoms))
    )
    return checks.unit_rows(weights + 1e-12)


def inside(weights: np.ndarray, share: float) -> np.ndarray:
    """Move weights a share of the way to equal ones: a zero weight would stay zero."""
    return weights * (1 - share) + share / weights.shape[1]
