"""Linearised transport: measures as vector fields on one reference measure.

`log` gives the field that moves the reference onto a measure, and `exp` moves it along a field.
Fields can be averaged, regressed or reduced by PCA, and the L² distance between two stands in for
the Wasserstein distance (Wang et al., 2013). Where a plan splits a cell's mass, its field takes
the mean destination, so `exp` undoes `log` only as closely as the reference is fine.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from remblai import exact, flow, lagrangian
from remblai._core import checks
from remblai._core.errors import InputError
from remblai._core.jobs import solve_each
from remblai._core.progress import announce
from remblai._numerics.multilinear import splat
from remblai.spaces.cloud import Cloud
from remblai.spaces.grid import Grid
from remblai.spaces.precision import is_single
from remblai.spaces.resolve import Measure, ends, measure
from remblai.spaces.sphere import Sphere

__all__ = ["default_reference", "embed", "exp", "log", "unembed"]

_TINY = np.finfo(float).tiny  # A faint share may have rounded to zero in float32.


def log(reference: Any, measure: Any, *, space: Grid | Cloud | Sphere | None = None) -> np.ndarray:
    """Return how far each cell of `reference` moves on the optimal way to `measure`.

    The result is shaped (*reference, d), and is zero where the reference has no mass. Grids too
    large for `exact.transport` to be quick go to `flow.back_and_forth`.

    Examples
    --------
    >>> log(Cloud([[0, 0], [1, 0]]), Cloud([[3, 2], [1, 2]]))
    array([[1., 2.],
           [2., 2.]])
    """
    first, second = ends(reference, measure, _checked(space))
    if first.space == second.space and exact.is_slow(first.masses, second.masses, first.space):
        announce("The grid is large, so the maps come from flow.back_and_forth.")
        moved = flow.back_and_forth(first.masses, second.masses, space=first.space).map
        field = moved.reshape(first.space.size, -1) - first.space.points
        field[first.masses.ravel() == 0] = 0
    else:
        parts = lagrangian.journeys(reference, measure, space=space)
        cells, field = parts.origins, np.empty((first.masses.size, parts.velocities.shape[1]))
        shares = parts.masses / (np.bincount(cells, parts.masses)[cells] + _TINY)
        for axis, speeds in enumerate(parts.velocities.T):
            field[:, axis] = np.bincount(cells, shares * speeds, len(field))
    dtype = np.float32 if is_single(first, second) else np.float64
    return field.reshape(*first.masses.shape, -1).astype(dtype, copy=False)


def exp(reference: Any, vector: Any, *, space: Grid | Cloud | Sphere | None = None) -> Any:
    """Return `reference`, scaled to unit mass, with each cell moved by its `vector`.

    A histogram on a grid gives a histogram, in which mass that would leave stays at the edge.
    Anything else gives a `Cloud`.

    Examples
    --------
    >>> exp([2, 0, 0], [[1.5], [0], [0]])
    array([0. , 0.5, 0.5])
    """
    given = measure(reference, _checked(space), "reference")
    home, masses, field = given.space, _unit_masses(given), checks.finite_array(vector, "vector")
    points = home.points
    if field.size != points.size or (points.shape[1] > 1 and field.shape[-1] != points.shape[1]):
        raise InputError(
            f"vector has shape {field.shape}; give {(*given.masses.shape, points.shape[1])}"
        )
    field = field.reshape(points.shape)
    if isinstance(home, Sphere):
        field = field - points * (field * points).sum(axis=1, keepdims=True)
        angles = np.linalg.norm(field, axis=1, keepdims=True)
        return Cloud(np.cos(angles) * points + np.sinc(angles / np.pi) * field, masses)
    if not isinstance(home, Grid):
        return Cloud(points + field, masses)
    cells = np.indices(home.shape).reshape(home.ndim, -1) + (field / home.spacing).T
    moved = splat(masses[:, None], cells, home.shape, home.periodic)
    return moved.reshape(given.masses.shape).astype(given.masses.dtype, copy=False)


def embed(
    measures: Any, reference: Any = None, *, space: Grid | Cloud | Sphere | None = None
) -> np.ndarray:
    """Return one row for each measure, such that distances between rows are about Wasserstein's.

    A row is `log` times the root of the reference's masses, flattened. It costs one transport
    for each measure, where a matrix of distances costs one for each pair.

    Parameters
    ----------
    measures
        Histograms on one space, or `Cloud` objects.
    reference
        By default, ``default_reference(measures)``. Rows can only be compared, or taken back by
        `unembed`, with the same reference.

    Examples
    --------
    >>> rows = embed([[1, 0, 0, 0], [0, 0, 0, 1]])
    >>> float(np.linalg.norm(rows[0] - rows[1]).round(9))
    3.0
    """
    measures = _listed(measures, space)
    reference = default_reference(measures) if reference is None else reference
    given = measure(reference, space, "reference")
    roots = np.sqrt(_unit_masses(given))[:, None]

    def row(one: Any) -> np.ndarray:
        field = log(reference, one, space=space)
        return (roots * field.reshape(len(roots), -1)).ravel().astype(field.dtype)

    return np.array(solve_each(row, measures, "Embedding", len(roots)))


def unembed(rows: Any, reference: Any, *, space: Grid | Cloud | Sphere | None = None) -> Any:
    """Return the measure for a row of `embed`, such as a mean or a prediction, or a list for many.

    Examples
    --------
    >>> measures = [[1, 0, 0], [0, 0, 1]]
    >>> unembed(embed(measures).mean(axis=0), default_reference(measures)).round(9)
    array([0., 1., 0.])
    """
    rows = checks.finite_array(rows, "rows")
    given = measure(reference, _checked(space), "reference")
    if rows.ndim == 2:
        return [unembed(row, reference, space=space) for row in rows]
    if rows.shape != (given.space.points.size,):
        raise InputError(
            f"rows has shape {rows.shape}, but this reference gives {given.space.points.size} "
            "values a row; pass the one that embed used"
        )
    roots = np.sqrt(_unit_masses(given))[:, None]
    return exp(
        reference, rows.reshape(len(roots), -1) / np.where(roots > 0, roots, np.inf), space=space
    )


def default_reference(measures: Any) -> Any:
    """Return the mean of the histograms at unit mass, or else the cloud with the most points."""
    if isinstance(measures, list | tuple) and any(isinstance(one, Cloud) for one in measures):
        return max((one for one in measures if isinstance(one, Cloud)), key=lambda one: one.size)
    stack = checks.mass_stack(measures, "measures")
    return checks.unit_rows(stack.reshape(len(stack), -1)).mean(axis=0).reshape(stack.shape[1:])


def _listed(measures: Any, space: Any) -> list[Any]:
    listed = list(measures) if isinstance(measures, Iterable) else []
    if not listed:
        raise InputError("measures must be a list of clouds or histograms, with at least one")
    for index, one in enumerate(listed):
        measure(one, _checked(space), f"measures[{index}]")
    return listed


def _checked(space: Any) -> Any:
    if space is not None and not isinstance(space, Grid | Cloud | Sphere):
        raise InputError(f"space must be a Grid, Cloud or Sphere here, not {type(space).__name__}")
    return space


def _unit_masses(given: Measure) -> np.ndarray:
    return checks.unit_rows(given.masses.astype(np.float64).ravel())
