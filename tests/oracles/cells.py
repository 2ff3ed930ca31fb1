"""Power cells the slow way: Qhull intersects every half-space, one pixel at a time."""

import math

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import Delaunay, HalfspaceIntersection


def integrals(sites, potentials, density, low, spacing, walls=None):
    """Return each cell's mass, first moment and second moment about its site.

    `density` holds masses of pixels whose corner is `low`, and `walls` rows (n, c) of n·x + c ≤ 0.
    """
    count, ndim = sites.shape
    sums, axes = np.zeros((count, ndim + 2)), np.eye(ndim)
    heights = (sites**2).sum(axis=1) - potentials
    for site in range(count):
        rivals = np.column_stack([2 * (sites - sites[site]), heights[site] - heights])
        planes = np.delete(rivals, site, axis=0)
        planes = planes if walls is None else np.vstack([planes, walls])
        for pixel in np.argwhere(density):
            corner = low + pixel * spacing
            sides = np.column_stack(
                [np.vstack([axes, -axes]), np.append(-corner - spacing, corner)]
            )
            piece = _moments(np.vstack([planes, sides]), sites[site])
            sums[site] += piece * density[tuple(pixel)] / np.prod(spacing)
    return sums[:, 0], sums[:, 1:-1], sums[:, -1]


def _moments(planes, site):
    ndim, normals = len(site), planes[:, :-1]
    rows = np.column_stack([normals, np.linalg.norm(normals, axis=1)])
    deepest = linprog(-np.eye(ndim + 1)[-1], rows, -planes[:, -1], bounds=(None, None)).x
    if deepest[-1] < 1e-9:
        return np.zeros(ndim + 2)
    corners = HalfspaceIntersection(planes, deepest[:-1]).intersections - site
    simplices = (
        corners[Delaunay(corners, qhull_options="QJ").simplices]
        if len(corners) > ndim + 1
        else corners[None]
    )
    volumes = np.abs(np.linalg.det(simplices[:, 1:] - simplices[:, :1])) / math.factorial(ndim)
    squares = (simplices**2).sum(axis=(1, 2)) + (simplices.sum(axis=1) ** 2).sum(axis=1)
    first = volumes @ (simplices.mean(axis=1) + site)
    return np.array([volumes.sum(), *first, volumes @ squares / ((ndim + 1) * (ndim + 2))])


def owners(points, sites, potentials, periods=None):
    """Return the site of least power at each point, and that power."""
    offsets = points[:, None] - sites
    if periods is not None:
        offsets -= periods * np.round(offsets / periods)
    powers = (offsets**2).sum(axis=2) - potentials
    return powers.argmin(axis=1), powers.min(axis=1)


def awkward_sites(kind, count, ndim, rng):
    """Return sites, mostly in the unit box, of a kind that breaks other libraries."""
    points = rng.random((count, ndim))
    side = round(count ** (1 / ndim))
    lattice = rng.permutation((np.indices((side,) * ndim).reshape(ndim, -1).T + 0.5) / side)
    directions = (points - 0.5) / np.linalg.norm(points - 0.5, axis=1, keepdims=True)
    noise = rng.normal(size=(count, ndim))
    return {
        "random": points,
        "lattice": lattice,
        "rounded lattice": lattice + 3e-16 * rng.normal(size=lattice.shape),
        "collinear": points[:, :1] * np.ones(ndim),
        "round a hub": 0.5 + 0.3 * directions * (np.arange(count) > 0)[:, None],
        "duplicate": points[rng.integers(count // 3, size=count)],
        "nearly duplicate": points[np.arange(count) // 2]
        + noise * 10 ** rng.uniform(-16, -6, (count, 1)),
        "clustered": points[np.arange(count) % 5] + 1e-6 * noise,
        "outside": 5 * points - 2,
        "far off": 1e3 * points + 1e7,
        "one outlier": np.vstack([points[1:], np.full(ndim, 1e4)]),
        "on the walls": np.where(noise > 0.5, np.round(points), points),
    }[kind]


AWKWARD = (
    "random", "lattice", "rounded lattice", "collinear", "round a hub", "duplicate",
    "nearly duplicate", "clustered", "outside", "far off", "one outlier", "on the walls",
)  # fmt: skip
