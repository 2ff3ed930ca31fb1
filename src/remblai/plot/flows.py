"""Figures of things in motion: frames, maps and fluxes."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection

from remblai._core import checks
from remblai._core.errors import InputError
from remblai.plot import panels
from remblai.plot.figure import Figure
from remblai.spaces.mesh import Mesh

_MOST_FRAMES = 7
_GRID_LINES = 32


def frames(sequence: Any, times: Any = None) -> Figure:
    """Draw a row of up to seven frames, of a `flow.DensityPath` or of an array of them.

    Frames are signals, images, colour pictures with white at one, or volumes. `times` label them.
    """
    values = checks.finite_array(getattr(sequence, "frames", sequence), "sequence")
    times = np.linspace(0, 1, len(values)) if times is None else np.ravel(times)
    if not 2 <= values.ndim <= 4 or len(times) != len(values):
        raise InputError(f"sequence has shape {values.shape}; give one frame for each time")
    shown = np.linspace(0, len(values) - 1, min(len(values), _MOST_FRAMES)).round().astype(int)
    values = values[shown]
    scale = panels.signed_scale(values) if values.min() < 0 else panels.mass_scale(values)
    aspect = np.clip(values.shape[1] / values.shape[2], 0.4, 2) if values.ndim > 2 else 1
    figure = Figure(figsize=(2 * len(shown), 2 * aspect + 0.4), dpi=110, layout="constrained")
    row = figure.subplots(1, len(shown), squeeze=False, sharey=True)[0]
    for axes, frame, time in zip(row, values, times[shown], strict=True):
        if frame.shape[2:] == (3,):
            axes.imshow(np.clip(frame, 0, 1))
            axes.set_axis_off()
        else:
            panels.draw(axes, frame, scale)
        axes.set_title(f"t = {time:.2f}", fontsize="medium")
    return figure


def monge_map(result: Any, source: Any, target: Any) -> Figure:
    """Draw a net over the source of a 2-D `flow.MongeMap`, and its image over the target."""
    grid = result.space
    if grid.ndim != 2:
        raise InputError(f"the map is in {grid.ndim}-D; only maps of images are drawn")
    source, target = (checks.masses(end, "masses").reshape(grid.shape) for end in (source, target))
    # Where there is next to no mass, the map means nothing.
    hidden = np.where(source > 1e-3 * source.max(), 0, np.nan)[..., None]
    places = np.moveaxis(np.indices(grid.shape), 0, -1), (result.map - grid.origin) / grid.spacing
    stride = max(1, max(grid.shape) // _GRID_LINES)
    figure = Figure(figsize=(10, 5.2), dpi=110, layout="constrained")
    for axes, masses, cells in zip(figure.subplots(1, 2), (source, target), places, strict=True):
        panels.draw(axes, masses, panels.mass_scale(masses))
        net = (cells + hidden)[..., ::-1]
        lines = [*net[::stride], *net.swapaxes(0, 1)[::stride]]
        axes.add_collection(LineCollection(lines, colors="c", linewidths=0.6), autolim=False)
    figure.suptitle(f"W₂ = {result.distance:.4g}")
    return figure


def flux(result: Any, *, n_lines: int = 150, view: Any = None) -> Figure:
    """Draw a `flow.Flux`: mass leaves the blue, reaches the red, and follows the lines.

    A surface is seen from the direction `view` and from behind; by default across its thinnest
    axis. A volume is summed along its shortest.
    """
    figure = Figure(figsize=(11, 5.6), dpi=110, layout="constrained")
    figure.suptitle(f"W₁ = {result.cost:.4g}")
    if isinstance(result.space, Mesh):
        _draw_surface(figure, result, result.lines(n_lines), view)
    elif result.space.ndim == 1:
        (places,), (above, below) = result.space.axes, figure.subplots(2, sharex=True)
        above.plot(places, result.gains)
        below.plot(places, result.flux[:, 0])
        above.set_ylabel("target − source")
        below.set_ylabel("flux")
    else:
        _draw_grid(figure, result, result.lines(n_lines))
    return figure


def _draw_grid(figure: Figure, result: Any, lines: list[np.ndarray]) -> None:
    grid = result.space
    dropped = (int(np.argmin(grid.shape)),) * (grid.ndim - 2)
    kept = [axis for axis in reversed(range(grid.ndim)) if axis not in dropped]
    gains = result.gains.sum(axis=dropped)
    strengths = np.linalg.norm(result.flux, axis=-1).sum(axis=dropped)
    left, right = figure.subplots(1, 2)
    panels.draw(left, gains, panels.signed_scale(gains))
    panels.draw(right, strengths, panels.mass_scale(strengths))
    paths: Any = [((line - grid.origin) / grid.spacing)[:, kept] for line in lines]
    left.add_collection(LineCollection(paths, colors="k", linewidths=0.5), autolim=False)
    left.set_title("target − source")
    right.set_title("flux")


def _draw_surface(figure: Figure, result: Any, lines: list[np.ndarray], view: Any) -> None:
    """Paint triangles and pieces of lines from the back to the front."""
    mesh = result.space
    extents = np.ptp(mesh.vertices, axis=0)
    towards = checks.finite_array(np.eye(3)[extents.argmin()] if view is None else view, "view")
    if towards.shape != (3,) or not towards.any():
        raise InputError("view must be a direction of three numbers, not all zero")
    corners = mesh.vertices[mesh.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.maximum(2 * mesh.face_areas, 1e-300)[:, None]
    gains = (result.gains / np.where(mesh.areas > 0, mesh.areas, np.inf))[mesh.faces].mean(axis=1)
    paint = panels.signed_scale(gains).to_rgba(gains)
    # A piece of line is a triangle of no area, so that one collection holds and orders both.
    pieces = np.concatenate(
        [np.empty((0, 3, 3)), *(np.stack([x[:-1], x[1:], x[1:]], axis=1) for x in lines)]
    )
    lift = 2 * np.sqrt(mesh.face_areas.mean())

    sides = (1, -1) if extents.min() > 0 else (1,)
    for axes, side in zip(figure.subplots(1, len(sides), squeeze=False)[0], sides, strict=True):
        frame = _camera(side * towards)
        shaded = paint[:, :3] * (0.6 + 0.4 * np.abs(normals @ frame[2]))[:, None]
        shapes = np.concatenate([corners, pieces + lift * frame[2]]) @ frame.T
        colours = np.concatenate([shaded, np.zeros((len(pieces), 3))])
        order = np.argsort(shapes[..., 2].mean(axis=1))
        axes.add_collection(PolyCollection(shapes[order, :, :2], color=colours[order], lw=0.5))
        axes.autoscale_view()
        axes.set_aspect("equal")
        axes.set_axis_off()


def _camera(towards: np.ndarray) -> np.ndarray:
    """Return the directions right, up and towards the viewer, with y up where it can be."""
    towards = towards / np.linalg.norm(towards)
    right = np.cross([0, 1, 0] if abs(towards[1]) < 0.9 else [0, 0, 1], towards)
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(towards, right), towards])
