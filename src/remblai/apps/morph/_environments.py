"""Morphs of equirectangular environment maps, whose light travels along great circles.

Exact transport runs on a coarse map. At each time its particles say how much light is in each
direction, and by which rotation it got there. Both full maps are turned by that field and scaled
to that light, so a sun that is far smaller than a coarse cell moves and stays sharp.
"""

from typing import Any

import numpy as np

from remblai import lagrangian
from remblai._core.threads import serial_blas, spans
from remblai._numerics.multilinear import lookup, splat
from remblai.apps.morph._pictures import checked_pictures
from remblai.lagrangian._frames import checked_times, sequence
from remblai.spaces.sphere import Sphere

_COARSE_SHAPE = (64, 128)
_WRAPS = (False, True)
_PIXELS_AT_ONCE = 2**15
_MOST_GAIN = 1e4


def environments(source: Any, target: Any, times: Any) -> np.ndarray:
    """Return the environment maps between two. The power in each channel changes linearly.

    Parameters
    ----------
    source, target
        Radiance, shaped (h, w) or (h, w, channels): rows from pole to pole, columns all round.
    times
        From 0, the source, to 1, the target. The result has one frame for each.

    Examples
    --------
    >>> sky = np.zeros((9, 18))
    >>> sky[4, 1] = 1
    >>> int(environments(sky, np.roll(sky, -2), 0.5)[4].argmax())
    0
    """
    source, target = checked_pictures(source, target)
    checked_times(times, source.size)
    if not (source.any() and target.any()):
        return sequence(source, target, times, lambda time: (1 - time) * source + time * target)
    with serial_blas():
        morph = _Morph(*(np.atleast_3d(end).astype(np.float32) for end in (source, target)))
        return sequence(source, target, times, lambda time: morph.at(time).reshape(source.shape))


class _Morph:
    def __init__(self, source: np.ndarray, target: np.ndarray) -> None:
        self._ends, self._shape = (source, target), source.shape[:2]
        self._coarse = coarse = tuple(np.minimum(self._shape, _COARSE_SHAPE).tolist())
        self._solid_angles = np.sin((np.arange(len(source)) + 0.5) * np.pi / len(source))
        self._gather_rows = _overlaps(coarse[0], source.shape[0]) * self._solid_angles
        self._gather_columns = _overlaps(coarse[1], source.shape[1]).T
        self._directions = _directions(self._shape)
        centres = (
            (np.arange(n) + 0.5) * m / n - 0.5 for n, m in zip(self._shape, coarse, strict=True)
        )
        self._coarse_cells = np.stack(np.meshgrid(*centres, indexing="ij"), dtype=np.float32)
        sphere = Sphere(np.moveaxis(_directions(coarse), 0, -1))
        self._particles = lagrangian.journeys(*map(self._binned, self._ends), space=sphere)

    def at(self, time: float) -> np.ndarray:
        """Return the map at a time."""
        particles = self._particles
        turns = np.cross(particles.starts, particles.velocities)
        carried = np.column_stack([np.ones(len(turns)), turns]) * particles.masses[:, None]
        cells = _cells(particles.positions(time).T, self._coarse)
        arrived = _blurred(splat(carried, cells, self._coarse, _WRAPS))
        light, rotations = arrived[..., :1], arrived[..., 1:] / (arrived[..., :1] + 1e-12)

        frame = np.zeros_like(self._ends[0])
        for end, share, way in zip(self._ends, (1 - time, time), (-time, 1 - time), strict=True):
            turned = self._turned(end, way * rotations)
            found = _blurred(self._binned(turned)[..., None])
            gains = (light + 1e-12) / (found + light / _MOST_GAIN + 1e-12)
            turned *= lookup(gains, self._coarse_cells, _WRAPS)
            power = self._power(turned)
            frame += turned * (share * self._power(end) / np.where(power > 0, power, 1)).astype(
                "f4"
            )
        return frame

    def _power(self, radiance: np.ndarray) -> np.ndarray:
        rows = self._solid_angles @ radiance.reshape(len(radiance), -1)
        return rows.reshape(radiance.shape[1:]).sum(axis=0)

    def _binned(self, radiance: np.ndarray) -> np.ndarray:
        """Return each coarse cell's share of the power."""
        rows = self._gather_rows @ radiance.reshape(len(radiance), -1)
        power = rows.reshape(len(rows), *radiance.shape[1:]).sum(axis=2) @ self._gather_columns
        return power / (power.sum() or 1)

    def _turned(self, radiance: np.ndarray, rotations: np.ndarray) -> np.ndarray:
        """Return what each pixel sees after its own rotation, of a coarse field of axis × angle."""
        turned, table = np.empty_like(radiance), rotations.astype(np.float32)
        for rows in spans(len(turned), max(1, _PIXELS_AT_ONCE // turned.shape[1])):
            axes = np.moveaxis(lookup(table, self._coarse_cells[:, rows], _WRAPS), -1, 0).copy()
            seen = _rotated(self._directions[:, rows], axes)
            turned[rows] = lookup(radiance, _cells(seen, self._shape), _WRAPS)
        return turned


def _directions(shape: tuple[int, ...]) -> np.ndarray:
    """Return the pixels' directions, shaped (3, h, w)."""
    polar, around = np.ix_(*((np.arange(n, dtype=np.float32) + 0.5) * (np.pi / n) for n in shape))
    parts = np.sin(polar) * np.cos(2 * around), np.sin(polar) * np.sin(2 * around), np.cos(polar)
    return np.stack(np.broadcast_arrays(*parts))


def _cells(directions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the rows and columns of directions, given along the first axis."""
    x, y, z = directions
    polar, around = np.arctan2(np.sqrt(x * x + y * y), z), np.pi + np.arctan2(-y, -x)
    return np.stack([polar * (shape[0] / np.pi) - 0.5, around * (shape[1] / 2 / np.pi) - 0.5])


def _rotated(vectors: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Apply Rodrigues' formula to vectors along the first axis."""
    angles = np.sqrt((rotations * rotations).sum(axis=0)) + 1e-20
    axes, cosines = rotations / angles, np.cos(angles)
    sideways = axes[[1, 2, 0]] * vectors[[2, 0, 1]] - axes[[2, 0, 1]] * vectors[[1, 2, 0]]
    along = (axes * vectors).sum(axis=0) * (1 - cosines)
    return vectors * cosines + sideways * np.sin(angles) + axes * along


def _overlaps(count: int, n: int) -> np.ndarray:
    """Return the share of each of `n` cells that lies in each of `count` larger ones."""
    edges = np.clip(np.linspace(0, n, count + 1)[:, None] - np.arange(n), 0, 1)
    return np.diff(edges, axis=0)


def _blurred(masses: np.ndarray) -> np.ndarray:
    """Blur a coarse map over one row's height, which near the poles is many columns."""
    from scipy.ndimage import gaussian_filter1d

    height, width = masses.shape[:2]
    lengths = width / (2 * height) / np.sin((np.arange(height) + 0.5) * np.pi / height)
    rows = [
        gaussian_filter1d(row, n, 0, mode="wrap") for row, n in zip(masses, lengths, strict=True)
    ]
    return gaussian_filter1d(np.stack(rows), 1.0, 0)
