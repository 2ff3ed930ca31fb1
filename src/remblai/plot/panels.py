"""Draw a histogram on any space in one panel, and rows of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorizer import Colorizer
from matplotlib.colors import CenteredNorm, PowerNorm
from matplotlib.figure import SubFigure

from remblai._core.arrays import to_numpy
from remblai.plot import dots, surfaces
from remblai.spaces.cloud import Cloud
from remblai.spaces.grid import Grid
from remblai.spaces.mesh import Mesh
from remblai.spaces.sphere import Sphere

_PEAKED = 20  # Past this ratio of peak to mean, a linear scale would hide the wings.


def evenly(count: int, most: int = 6) -> np.ndarray:
    """Return up to `most` indices under `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def heights(masses: np.ndarray, space: Any) -> np.ndarray:
    """Return the values to draw: on a mesh, whose vertices differ in area, the density."""
    if not isinstance(space, Mesh):
        return masses
    return masses / np.where(space.areas > 0, space.areas, np.inf)


def mass_scale(masses: np.ndarray, space: Any = None) -> Colorizer:
    """Return one colour scale for all of `masses`: linear, or a square root if they are peaked.

    Dots and surfaces lie on a white page, so there the least mass is pale rather than black.
    """
    gamma = 0.5 if masses.max() > _PEAKED * masses.mean() else 1.0
    colours = "magma_r" if isinstance(space, Cloud | Sphere | Mesh) else "magma"
    return Colorizer(colours, PowerNorm(gamma, 0, masses.max() or 1.0))


def signed_scale(values: np.ndarray) -> Colorizer:
    """Return one colour scale for all of `values`, white at zero."""
    return Colorizer("RdBu_r", CenteredNorm(halfrange=np.nanmax(np.abs(values)) or 1.0))


def draw(
    axes: Axes, values: np.ndarray, scale: Colorizer, space: Any = None, colour: str = "C0"
) -> None:
    """Draw `heights` as a curve of that `colour`, an image, dots or a surface. NaN is blank."""
    if isinstance(space, Mesh):
        surfaces.draw(axes, space, values, scale)
    elif isinstance(space, Sphere) or (isinstance(space, Cloud) and space.ndim > 1):
        _draw_dots(axes, values.ravel(), scale, space)
    elif values.ndim == 1:
        _draw_curve(axes, values, scale, space, colour)
    else:
        _draw_image(axes, values, scale, space if isinstance(space, Grid) else Grid(values.shape))


def draw_rows(
    figure: SubFigure,
    rows: dict[str, tuple[np.ndarray, Colorizer]],
    titles: Sequence[str],
    space: Any = None,
) -> np.ndarray:
    """Draw named stacks of histograms, each with its colour bar, and return their panels."""
    grid = figure.subplots(len(rows), len(titles), squeeze=False, sharey="row")
    for row, (name, (stack, scale)) in zip(grid, rows.items(), strict=True):
        for axes, values in zip(row, stack, strict=True):
            draw(axes, values, scale, space)
        row[0].set_ylabel(name)
        if row[0].images:
            figure.colorbar(row[0].images[0], ax=row, pad=0.01, shrink=0.85)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, fontsize="medium", parse_math=False)
    return grid


def _draw_curve(axes: Axes, values: np.ndarray, scale: Colorizer, space: Any, colour: str) -> None:
    has_places = isinstance(space, Grid | Cloud)
    places = to_numpy(space.points)[:, 0] if has_places else np.arange(len(values))
    order = np.argsort(places)
    axes.plot(places[order], values[order], color=colour, marker="." if len(values) < 40 else "")
    low, high = scale.get_clim()
    axes.set_ylim(low - 0.05 * high, 1.05 * high)
    axes.tick_params(labelsize="x-small")


def _draw_image(axes: Axes, values: np.ndarray, scale: Colorizer, grid: Grid) -> None:
    """Draw an image, or a volume's strongest value along its shortest axis."""
    spacing = list(grid.spacing)
    if values.ndim == 3:
        depth = int(np.argmin(values.shape))
        strongest = np.nan_to_num(np.abs(values)).argmax(axis=depth, keepdims=True)
        values = np.take_along_axis(values, strongest, axis=depth).squeeze(depth)
        del spacing[depth]
    axes.imshow(values, colorizer=scale, aspect=spacing[0] / spacing[1])
    axes.set(xticks=[], yticks=[])


def _draw_dots(axes: Axes, values: np.ndarray, scale: Colorizer, space: Cloud | Sphere) -> None:
    points, order = to_numpy(space.points), np.argsort(np.abs(values))  # The strongest on top.
    view = dots.map_view if isinstance(space, Sphere) else dots.flat_view(points)
    x, y = view(points[order]).T
    axes.scatter(x, y, dots.size(len(x)) ** 2, values[order], colorizer=scale, linewidths=0)
    axes.set(xticks=[], yticks=[], aspect="equal")
