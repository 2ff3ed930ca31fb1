"""Points in the plane or in space, with or without masses."""

from pathlib import Path

import numpy as np

from remblai._core import checks
from remblai._core.arrays import to_numpy
from remblai._core.atomic import atomic_path
from remblai._core.errors import InputError
from remblai.io import arrays, formats, ply, shapes, tables
from remblai.io.contents import Contents, PathLike, Source, shape_text
from remblai.spaces.cloud import Cloud

POINTS_ONLY = (*shapes.READS, *shapes.SCANS)
"""The endings of files that can hold nothing but points, unlike arrays and tables."""
READS = (*POINTS_ONLY, *tables.READS, *arrays.READS)
WRITES = (".ply", ".obj", ".off", ".xyz", ".pts", ".npy", *tables.WRITES)

_MASS_NAMES = ("mass", "masses", "weight", "weights", "w")


def read_cloud(path: PathLike) -> Cloud:
    """Read points from PLY, OBJ, OFF, STL, XYZ, .pts, a table or an array, in the file's order.

    A header picks the columns ``x``, ``y`` and ``z``, and ``mass`` or ``weight``. Without one,
    a table or array has two or three columns, and XYZ and .pts begin with three.
    """
    source = formats.one_source(path, READS)
    others: dict[str, np.ndarray] = {}
    if formats.has_suffix(source.path, arrays.READS):
        points = _unnamed(formats.read(source).values, source)
    elif formats.has_suffix(source.path, shapes.READS):
        with formats.reading(source):
            points, _, others = shapes.read(source.path)
    else:
        points, others = _from_table(formats.read_table(source), source)
    masses = next((others[name] for name in others if name.lower() in _MASS_NAMES), None)
    if masses is not None:
        masses = checks.masses(masses, f"the mass column of {source}").astype(np.float64)
    return Cloud(checks.finite_array(points, str(source)), masses)


def _from_table(table: tables.Table, source: Source) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    names = table.plain_names
    columns = dict(reversed(list(zip(names, table.values.T, strict=False))))
    if {"x", "y"} <= set(columns):
        return np.stack([columns[axis] for axis in "xyz" if axis in columns], axis=1), columns
    places = table.values
    if names:
        places = places[:, [name not in _MASS_NAMES for name in names]]
    if formats.has_suffix(source.path, shapes.SCANS):
        places = places[:, :3]
    return _unnamed(places, source), columns


def _unnamed(values: np.ndarray, source: Source) -> np.ndarray:
    if values.ndim != 2 or values.shape[1] not in (2, 3):
        raise InputError(
            f"{source} holds {shape_text(values.shape)} values, not rows of two or three "
            "coordinates; keep only those, or name a table's columns in a header such as x,y,z,mass"
        )
    return values


def check_holds(path: PathLike, cloud: Cloud) -> None:
    """Refuse a kind of file that would lose some of the cloud."""
    formats.check_suffix(path, WRITES)
    if cloud.ndim not in (2, 3):
        raise InputError(f"cloud has {cloud.ndim} coordinates; files hold two or three")
    if np.ptp(to_numpy(cloud.masses)) and not formats.has_suffix(path, (".ply", *tables.WRITES)):
        raise InputError(f"{path} cannot hold the points' masses; name a .ply or .csv")


def write_cloud(path: PathLike, cloud: Cloud | np.ndarray) -> None:
    """Write points with every digit. Unequal masses are kept by PLY and tables, and else refused.

    PLY, OBJ and OFF give points in the plane a z of zero.
    """
    cloud = cloud if isinstance(cloud, Cloud) else Cloud(cloud)
    check_holds(path, cloud)
    points, masses, suffix = to_numpy(cloud.points), to_numpy(cloud.masses), Path(path).suffix
    if formats.has_suffix(path, shapes.READS):
        points = np.pad(points, [(0, 0), (0, 3 - cloud.ndim)])
    columns = dict(zip("xyz", points.T, strict=False))
    if np.ptp(masses):
        columns["mass"] = masses
    with atomic_path(path) as draft:
        match suffix.lower():
            case ".ply":
                ply.write(draft, columns)
            case ".npy":
                arrays.write(draft, Contents(points))
            case ".obj":
                tables.write_rows(draft, points, prefix="v ")
            case ".off":
                tables.write_rows(draft, points, header=f"OFF\n{len(points)} 0 0")
            case ".xyz" | ".pts":
                tables.write_rows(draft, points)
            case _:
                tables.write_table(draft, np.stack(list(columns.values()), axis=1), list(columns))
