"""Fit a smooth map that carries one sample of colours onto another."""

import numpy as np

from remblai.apps.color import _lattice
from remblai.apps.color._lattice import Lattice
from remblai.sliced import _directions
from remblai.sliced._slices import Points
from remblai.sliced._transport import advect

# Each step averages several frames. Single slices would also match the colours, but by a crooked
# path that sends like colours far apart.
_FRAMES_IN_STEP = 3
_FIRST_STEPS = 12
_CORRECTIONS = 6
_CORRECTION_STEPS = 3
_FLAT = 1e-5  # Of the widest axis of a sample: an axis narrower than this is rounding.


def colour_map(
    colours: np.ndarray, goals: np.ndarray, partial: bool, rng: np.random.Generator
) -> tuple[np.ndarray, Lattice]:
    """Return the `matrix` and `lattice` of the displacement ``matrix @ x + lattice.at(x)``."""
    target = Points(goals.astype(np.float64))
    centre = target.coordinates.mean(axis=1, keepdims=True)
    onto_goals = _span(target.coordinates - centre)

    def transported(start: np.ndarray, n_steps: int) -> np.ndarray:
        moving = start.astype(np.float64)
        frames = np.array(list(_directions.frames(3 * _FRAMES_IN_STEP * n_steps, 3, rng)))
        advect(Points(moving), target, frames.reshape(n_steps, -1, 3), partial)
        return centre + onto_goals @ (moving - centre)  # So a grey reference gives exact greys.

    moved = transported(colours, _FIRST_STEPS)
    linear = _contraction(colours, moved, onto_goals)
    base = linear @ colours
    lattice = _lattice.fitted(colours, moved - base)
    # Smoothing pulls the colours off their goals a little, so transport what is left.
    for _ in range(_CORRECTIONS):
        current = base + lattice.at(colours)
        missed = transported(current, _CORRECTION_STEPS) - current
        lattice.nodes[:] += _lattice.fitted(colours, missed).nodes
    return (linear - np.eye(3)).astype(np.float32), lattice


def _span(offsets: np.ndarray) -> np.ndarray:
    """Return the projector onto the point, line, plane or space that these columns fill."""
    variances, axes = np.linalg.eigh(offsets @ offsets.T)
    axes = axes[:, variances > _FLAT**2 * variances[-1]]
    return axes @ axes.T


def _contraction(colours: np.ndarray, moved: np.ndarray, onto_goals: np.ndarray) -> np.ndarray:
    """Return the linear part of the motion, with any stretching taken out."""
    offsets = colours - colours.mean(axis=1, keepdims=True, dtype=np.float64)
    slopes = np.linalg.lstsq(offsets.T, (moved - colours).T, rcond=_FLAT)[0].T
    left, gains, right = np.linalg.svd(onto_goals @ (np.eye(3) + slopes))
    return left * np.minimum(gains, 1) @ right
