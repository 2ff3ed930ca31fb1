"""The figure of a transport, and of a matrix of distances."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from remblai._core.arrays import to_numpy
from remblai._core.errors import InputError
from remblai.plot import panels
from remblai.plot.figure import Figure
from remblai.results import SparsePlan, Transport
from remblai.spaces.cost_matrix import CostMatrix
from remblai.spaces.grid import Grid
from remblai.spaces.sphere import Sphere

_MOST_DENSE = 2**22
_MOST_LINES = 1500
_MOST_DOTS = 20_000
_ARROWS = 20
_MOST_NAMES = 40


class _Moves(NamedTuple):
    """Masses and the points that they leave and reach, then the target's own points and masses."""

    starts: np.ndarray
    ends: np.ndarray
    masses: np.ndarray
    targets: np.ndarray
    received: np.ndarray


def transport(result: Transport) -> Figure:
    """Draw where a transport takes the mass.

    Images and volumes get both ends, with arrows on the source. Points get a line for each pair,
    seen along the third axis, or by longitude and latitude. On a line or with a `CostMatrix`, the
    plan is drawn as a matrix.
    """
    if not isinstance(result, Transport):
        raise InputError(f"result must be a Transport, not {type(result).__name__}")
    source, target = result.spaces
    moves = _moves(result)
    if moves.starts.shape[1] == 1:
        figure = _as_matrix(moves, isinstance(source, CostMatrix))
    elif isinstance(source, Grid) and isinstance(target, Grid):
        figure = _as_images(moves, source, target)
    else:
        figure = _as_lines(moves, isinstance(source, Sphere))
    figure.suptitle(f"cost {float(result.cost):.6g}")
    return figure


def distances(matrix: Any, names: Sequence[str] = ()) -> Figure:
    """Draw a square matrix of distances, with the inputs' names if they are few."""
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(matrix, cmap="magma"), label="distance")
    if 0 < len(names) <= _MOST_NAMES:
        style: dict[str, Any] = {"fontsize": "x-small", "parse_math": False}
        axes.set_xticks(range(len(names)), names, rotation=90, **style)
        axes.set_yticks(range(len(names)), names, **style)
    return figure


def _moves(result: Transport) -> _Moves:
    plan = result.plan
    x, y = (
        np.arange(count)[:, None] if isinstance(space, CostMatrix) else to_numpy(space.points)
        for space, count in zip(result.spaces, plan.shape, strict=True)
    )
    if isinstance(plan, SparsePlan):
        received = np.bincount(plan.columns, plan.masses, len(y))
        return _Moves(x[plan.rows], y[plan.columns], plan.masses, y, received)
    if math.prod(plan.shape) <= _MOST_DENSE or isinstance(result.spaces[0], CostMatrix):
        dense = to_numpy(plan.to_dense())
        rows, columns = np.nonzero(dense > 1e-4 * dense.max())
        return _Moves(x[rows], y[columns], dense[rows, columns], y, dense.sum(axis=0))
    sent = to_numpy(plan.apply(np.ones(len(y))))  # A large blurred plan is shown by its mean map.
    received = to_numpy(cast(Any, plan).transposed().apply(np.ones(len(x))))
    return _Moves(x, to_numpy(result.map).reshape(x.shape), sent, y, received)


def _sides(moves: _Moves) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """Return the name, points and masses of the source and of the target."""
    full = moves.received > 0
    return [
        ("source", moves.starts, moves.masses),
        ("target", moves.targets[full], moves.received[full]),
    ]


def _sample(masses: np.ndarray, count: int) -> np.ndarray:
    """Return about `count` indices, evenly spaced in mass."""
    if len(masses) <= count:
        return np.flatnonzero(masses)
    levels = np.cumsum(masses, dtype=np.float64)
    return np.unique(np.searchsorted(levels, (np.arange(count) + 0.5) / count * levels[-1]))


def _as_matrix(moves: _Moves, is_indexed: bool) -> Figure:
    figure = Figure(figsize=(6, 6), layout="constrained")
    layout: Any = [[".", "target"], ["source", "plan"]]
    axes = figure.subplot_mosaic(layout, width_ratios=[1, 4], height_ratios=[1, 4])
    shown = _sample(moves.masses, _MOST_DOTS)
    sizes = 30 * moves.masses[shown] / moves.masses.max()
    axes["plan"].scatter(moves.ends[shown], moves.starts[shown], sizes, "black", linewidths=0)
    for name, places, loads in _sides(moves):
        cells, index = np.unique(places, return_inverse=True)
        masses = np.bincount(index.ravel(), loads)
        shown, label = _sample(masses, _MOST_LINES), f"{name} cell" if is_indexed else name
        if name == "source":
            axes[name].hlines(cells[shown], 0, masses[shown], "C0")
            axes[name].set(xticks=[], ylabel=label, xlim=(1.05 * masses.max(), 0))
        else:
            axes[name].vlines(cells[shown], 0, masses[shown], "C1")
            axes[name].set(yticks=[], title=label, ylim=(0, None))
    axes["source"].sharey(axes["plan"])
    axes["target"].sharex(axes["plan"])
    axes["plan"].invert_yaxis()
    axes["plan"].tick_params(labelleft=False, labelbottom=False)
    return figure


def _as_images(moves: _Moves, source: Grid, target: Grid) -> Figure:
    kept = sorted(np.argsort(source.shape, kind="stable")[-2:])  # A volume is summed in depth.
    starts = ((moves.starts - source.origin) / source.spacing)[:, kept]
    ends = ((moves.ends - target.origin) / target.spacing)[:, kept]
    figure = Figure(figsize=(10, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    for axes, grid, side in zip((left, right), (source, target), _sides(moves), strict=True):
        name, points, masses = side
        cells = np.rint((points - grid.origin) / grid.spacing)[:, kept]
        image = _binned(cells, masses, np.take(grid.shape, kept))
        panels.draw(axes, image, panels.mass_scale(image))
        axes.set(title=name, aspect=grid.spacing[kept[0]] / grid.spacing[kept[1]])
    sides, steps = np.take(source.shape, kept), ends - starts
    steps -= np.rint(steps / sides) * sides * np.take(source.periodic, kept)
    _arrows(left, starts, steps, moves.masses, sides)
    return figure


def _binned(cells: np.ndarray, values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    flat = np.ravel_multi_index(tuple(cells.astype(np.intp).T), tuple(shape), mode="clip")
    return np.bincount(flat, values, shape.prod()).reshape(shape)


def _arrows(
    axes: Axes, starts: np.ndarray, steps: np.ndarray, masses: np.ndarray, sides: np.ndarray
) -> None:
    """Draw the mean step of each block of cells that holds some mass, to scale."""
    side = -(-sides.max() // _ARROWS)
    blocks, shape = np.rint(starts) // side, -(-sides // side)
    total = _binned(blocks, masses, shape)
    shown = total > 0.02 * total.max()
    y, x, down, right = (
        _binned(blocks, masses * values, shape)[shown] / total[shown]
        for values in (*starts.T, *steps.T)
    )
    axes.quiver(
        x, y, right, down, color="cyan", angles="xy", scale_units="xy", scale=1, width=0.003
    )


def _as_lines(moves: _Moves, is_round: bool) -> Figure:
    view = _map_view if is_round else lambda points: points[:, :2]
    starts, ends = view(moves.starts), view(moves.ends)
    figure = Figure(figsize=(10, 5.5) if is_round else (7, 7), layout="constrained")
    axes = figure.subplots()
    shown = _sample(moves.masses, _MOST_LINES)
    if is_round:  # A line across the seam would cross the whole map.
        shown = shown[np.abs(starts[shown, 0] - ends[shown, 0]) <= 180]
        axes.set(xlabel="longitude", ylabel="latitude")
    strengths = 0.1 + 0.5 * moves.masses[shown] / moves.masses.max()
    segments = list(np.stack((starts[shown], ends[shown]), axis=1))
    axes.add_collection(LineCollection(segments, colors="grey", linewidths=strengths, zorder=0))
    size = float(np.clip(150 / np.count_nonzero(moves.masses) ** 0.5, 2, 8))
    for name, points, masses in _sides(moves):
        dots = view(points[_sample(masses, _MOST_DOTS)])
        axes.plot(*dots.T, ".", markersize=size, markeredgewidth=0, label=name)
    axes.set_aspect("equal", "datalim")
    axes.legend(loc="upper right", markerscale=10 / size)
    return figure


def _map_view(directions: np.ndarray) -> np.ndarray:
    x, y, z = directions.T
    return np.degrees(np.column_stack((np.arctan2(y, x), np.arctan2(z, np.hypot(x, y)))))
