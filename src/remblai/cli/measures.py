"""Read inputs as the kind of measure that they hold: histograms, points, or densities on a mesh."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import remblai
from remblai._core import checks
from remblai._core.errors import InputError
from remblai.cli import reports
from remblai.io import arrays, formats, images, lookalikes, signals, tables
from remblai.io.contents import Ink, Source


class Measures(NamedTuple):
    """Histograms on `space`, or clouds if that is None."""

    items: Any
    space: Any
    names: tuple[str, ...]
    clipped: float = 0.0
    gray: bool = False  # Whether pictures had colours, which were left out.

    @property
    def cells(self) -> int:
        """The most cells or points in one of them."""
        return int(max(item.size for item in self.items))


def on_grid(inputs: list[Path], ndim: int | None, ink: Ink, fill: float | None) -> Measures:
    """Read one histogram from each file, or several if `ndim` makes the files stacks."""
    data = remblai.io.read_histograms(inputs, ndim=ndim, ink=ink, fill=fill)
    reports.describe(data, "only their grey is compared, unless you give --color")
    return Measures(data.masses, data.space, data.names, data.clipped, data.color)


def one_drawing(path: Path, ink: Ink, fill: float | None) -> np.ndarray:
    """Read one image or volume, resampled to square cells if its file gives it others."""
    data = remblai.io.read_histograms(path, ink=ink, fill=fill)
    if len(data.masses) > 1:
        raise InputError(f"{path} holds {len(data.masses)} histograms; give one of them")
    reports.describe(data)
    spacing = np.array(data.space.spacing)
    if np.allclose(spacing, spacing[0], rtol=1e-3, atol=0):
        return data.masses[0]
    from scipy.ndimage import zoom

    factors = spacing / spacing.prod() ** (1 / len(spacing))  # These keep the number of cells.
    return zoom(data.masses[0], factors, order=1, mode="nearest", grid_mode=True)


def in_color(inputs: list[Path], ink: Ink, length: float) -> Measures:
    """Read pictures with red, green and blue on a ring, each `length` from the others."""
    from remblai.io import inks

    length, sources = checks.positive(length, "--color"), formats.sources(inputs)
    for source in sources:
        formats.check_suffix(source.path, images.READS)
    data = remblai.io.read_histograms(inputs, ink=ink)
    if data.masses.shape[:-2] != (len(sources),):
        raise InputError("--color takes one picture in each file; save the pages apart")
    reports.describe(data, "colours are compared too")
    photos = [remblai.io.read_photo(source.path) for source in sources]
    amounts = inks.amounts(photos, data.ink or "light").astype(np.float64)
    if data.ink == "opaque":
        # A black shape has mass too, so what its colour leaves of the opacity counts as grey.
        colors, opacity = amounts[..., :3], amounts[..., 3:]
        amounts = colors + np.maximum(opacity - colors.max(axis=-1, keepdims=True), 0)
    space = remblai.Grid(amounts.shape[1:], (1, 1, length), periodic=(False, False, True))
    return Measures(amounts, space, data.names, data.clipped)


def on_mesh(inputs: list[Path], surface: Path) -> Measures:
    """Read densities on the vertices of a surface."""
    from remblai.io.histograms import clean

    mesh = remblai.io.read_mesh(surface)
    names = tuple(map(str, formats.sources(inputs)))
    masses = np.stack([remblai.io.read_vertex_function(name, mesh) * mesh.areas for name in names])
    clipped = float(np.mean([clean(*named, None) for named in zip(masses, names, strict=True)]))
    reports.remark(
        f"Read {len(masses)} densities on {mesh.size} vertices{reports.clipping(clipped)}."
    )
    return Measures(masses, mesh, names, clipped)


def as_clouds(inputs: list[Path]) -> Measures:
    """Read the points of each file."""
    names = tuple(map(str, formats.sources(inputs)))
    clouds = [remblai.io.read_cloud(name) for name in names]
    for name, cloud in zip(names, clouds, strict=True):
        if cloud.ndim != clouds[0].ndim:
            raise InputError(
                f"{name} has {cloud.ndim} coordinates but {names[0]} has {clouds[0].ndim}; "
                "make them agree"
            )
    reports.remark(f"Read {len(clouds)} sets of points in {clouds[0].ndim}-D.")
    return Measures(clouds, None, names)


def hold_points(inputs: list[Path]) -> bool:
    """Tell points from grids, and refuse tables that could well be either."""
    from remblai.io import clouds

    sources = formats.sources(inputs)
    if any(formats.has_suffix(source.path, clouds.POINTS_ONLY) for source in sources):
        return True
    found = []
    for source in sources:
        if not formats.has_suffix(source.path, (*tables.READS, *arrays.READS)):
            return False
        values, names = _table(source)
        if {"x", "y"} <= set(names):
            return True
        if values.ndim != 2 or values.shape[1] not in (2, 3):
            return False
        found.append(values)

    (rows, columns), is_one_shape = found[0].shape, len({table.shape for table in found}) == 1
    if is_one_shape and rows <= columns:
        return False
    if rows > 2 and all(map(signals.is_curve, found)):
        raise InputError(
            f"{sources[0]} could be points, or positions beside a signal's values; "
            "give --points or --ndim 1"
        )
    if is_one_shape and rows <= lookalikes.FEW_ROWS and min(table.min() for table in found) >= 0:
        raise InputError(
            f"{sources[0]} could be {rows} points or a grid of {rows} x {columns}; "
            "give --points or --ndim 2"
        )
    return True


def _table(source: Source) -> tuple[np.ndarray, tuple[str, ...]]:
    if formats.has_suffix(source.path, arrays.READS):
        return formats.read(source).values, ()
    table = formats.read_table(source)
    return table.values, table.plain_names
