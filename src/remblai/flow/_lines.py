"""Flow lines: the paths of equal shares of the moved mass.

A line starts where mass is lost and follows the flow. Along it, a share (gain per area) / |flux|
of the passing mass settles per unit of length. Each line ends once that has added up to its own
quantile of the exponential law, so that the ends are spread like the gained mass.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, sparse

from remblai._core.compile import compiled, step
from remblai.spaces.grid import Grid
from remblai.spaces.mesh import Mesh

_GOLDEN = (math.sqrt(5) - 1) / 2


def _seeds(gains: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat index at which each line starts, and the settling at which it ends."""
    lost, ranks = np.cumsum(np.maximum(-gains.ravel(), 0)), np.arange(count) + 0.5
    return np.searchsorted(lost, ranks / count * lost[-1]), -np.log(ranks * _GOLDEN % 1)


def on_grid(
    grid: Grid, flux: np.ndarray, potential: np.ndarray, gains: np.ndarray, count: int
) -> list[np.ndarray]:
    """Follow the flux in steps of half a cell. On periodic axes, lines run on past the ends."""
    starts, stamina = _seeds(gains, count)
    spacing, stride = np.array(grid.spacing), min(grid.spacing) / 2
    fields = [*np.moveaxis(flux, -1, 0), np.maximum(gains, 0) / spacing.prod(), potential]
    cells = np.stack(np.unravel_index(starts, grid.shape), axis=1).astype(float)
    lowest, highest = (
        np.where(grid.periodic, far, end)
        for far, end in ((-np.inf, 0), (np.inf, np.subtract(grid.shape, 1)))
    )
    trail, lengths = [cells], np.ones(count, int)
    moving, heights = np.ones(count, bool), np.full(count, -np.inf)
    while moving.any() and len(trail) < 2 * grid.diameter / stride:
        *vector, settling, height = (
            ndimage.map_coordinates(field, cells.T, order=1, mode="grid-wrap") for field in fields
        )
        strength = np.linalg.norm(vector, axis=0) + np.finfo(np.float32).tiny
        stamina -= np.minimum(settling * stride / strength, 10)
        moving &= (height > heights) & ((stamina > 0) | (lengths == 1))
        cells = np.clip(cells + (vector / strength * moving).T * stride / spacing, lowest, highest)
        trail.append(cells)
        lengths, heights = lengths + moving, height
    points = np.stack(trail, axis=1) * spacing + grid.origin
    return [line[:length] for line, length in zip(points, lengths, strict=True)]


class _Surface(NamedTuple):
    """A mesh with the triangles `around` each vertex, and the flow on it."""

    vertices: np.ndarray
    faces: np.ndarray
    starts: np.ndarray
    around: np.ndarray
    potential: np.ndarray
    settling: np.ndarray


def on_mesh(
    mesh: Mesh, flux: np.ndarray, potential: np.ndarray, gains: np.ndarray, count: int
) -> list[np.ndarray]:
    """Climb the potential by the steepest way, across triangles and along ridges."""
    incidence = sparse.csc_array(
        (np.ones(mesh.faces.size), (np.arange(mesh.faces.size) // 3, mesh.faces.ravel())),
        shape=(len(mesh.faces), mesh.size),
    )
    densities = np.maximum(gains, 0) / np.where(mesh.areas > 0, mesh.areas, np.inf)
    settling = densities[mesh.faces].mean(axis=1) / (np.linalg.norm(flux, axis=1) + 1e-300)
    surface = _Surface(
        mesh.vertices,
        mesh.faces,
        incidence.indptr,
        incidence.indices,
        potential.astype(float),
        settling,
    )
    trail = np.empty((2 * len(mesh.faces) + 2, 3))
    lines = zip(*_seeds(gains, count), strict=True)
    return [trail[: _climb(surface, start, stamina, trail)].copy() for start, stamina in lines]


@compiled
def _climb(surface: _Surface, start: int, stamina: float, trail: np.ndarray) -> int:
    """Fill `trail` and return its length. The point is always on an edge, `share` of the way."""
    first, second, share, length = start, start, 0.0, 0
    while length < len(trail):
        for axis in range(3):
            here = surface.vertices[first, axis]
            trail[length, axis] = here + share * (surface.vertices[second, axis] - here)
        length += 1
        best, face = (0.0, 0.0, first, second, share), 0
        for candidate in surface.around[surface.starts[first] : surface.starts[first + 1]]:
            for corner in range(3):
                move = _move(surface, candidate, corner, first, second, share)
                if move[0] > best[0]:
                    best, face = move, candidate
        slope, distance, first, second, share = best
        if slope <= 0 or stamina <= 0:
            break
        stamina -= distance * surface.settling[face]
    return length


@step
def _move(surface: _Surface, face: int, corner: int, first: int, second: int, share: float) -> Any:
    """Return the slope, length and end of the steepest line to the edge opposite a `corner`."""
    faces, vertices, potential = surface.faces, surface.vertices, surface.potential
    apex, a, b = faces[face, corner], faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]
    if not (second in (apex, a, b) and apex in (first, second)):
        return 0.0, 0.0, a, b, 0.0
    # With r from the point to a, and e from a to b, maximise (rise + t gain) / |r + t e|.
    rise = potential[a] - potential[first] - share * (potential[second] - potential[first])
    gain, rr, re, ee = potential[b] - potential[a], 0.0, 0.0, 0.0
    for axis in range(3):
        here = vertices[first, axis] + share * (vertices[second, axis] - vertices[first, axis])
        r, e = vertices[a, axis] - here, vertices[b, axis] - vertices[a, axis]
        rr, re, ee = rr + r * r, re + r * e, ee + e * e
    best = 0.0, 0.0, a, b, 0.0
    for t in (0.0, 1.0, (rise * re - gain * rr) / (gain * re - rise * ee)):
        distance = np.sqrt(rr + t * (2 * re + t * ee))
        at_end = t in (0.0, 1.0)
        if (at_end or 1e-6 < t < 1 - 1e-6) and (rise + t * gain) / distance > best[0] + 1e-9:
            best = (
                (rise + t * gain) / distance,
                distance,
                b if t == 1 else a,
                a if t == 0 else b,
                0.0 if at_end else t,
            )
    return best
