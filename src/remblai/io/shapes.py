"""The vertices and triangles in PLY, OBJ, OFF and STL files, in the file's own order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from remblai._core.errors import InputError
from remblai.io import ply

READS = (".ply", ".obj", ".off", ".stl")
SCANS = (".xyz", ".pts", ".asc", ".xyzn", ".xyzrgb")
"""Tables whose first three columns are points."""

_NO_FACES = np.zeros((0, 3), np.int64)


class Shape(NamedTuple):
    """Vertices, triangles if there are any, and other values on the vertices by name."""

    vertices: np.ndarray
    faces: np.ndarray
    values: dict[str, np.ndarray]


def read(path: Path) -> Shape:
    """Read any of the four formats. Polygons are cut into triangles."""
    readers = {".ply": _read_ply, ".obj": _read_obj, ".off": _read_off, ".stl": _read_stl}
    return readers[path.suffix.lower()](path)


def _read_ply(path: Path) -> Shape:
    vertex, face = ply.read(path)
    values = {name: c for name, c in vertex.items() if isinstance(c, np.ndarray) and c.ndim == 1}
    if not {"x", "y"} <= set(values):
        raise InputError(f"{path} holds no vertices with an x and a y")
    axes = [values.pop(axis) for axis in "xyz" if axis in values]
    vertices = np.stack(axes, axis=1, dtype=np.float64)
    polygons = face.get("vertex_indices", face.get("vertex_index", []))
    return Shape(vertices, _triangles(polygons, vertices), values)


def _read_obj(path: Path) -> Shape:
    # trimesh would regroup the vertices by material and drop the unused ones.
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\\\n", " ")
    points, polygons = [], []
    for kind, rest in re.findall(r"^[ \t]*([vf])[ \t]+([^#\n]*)", re.sub(r"/\S*", "", text), re.M):
        if kind == "v":
            points.append(rest)
        else:  # Negative indices count back from the latest vertex.
            polygons.append([i - 1 if i >= 0 else len(points) + i for i in map(int, rest.split())])
    if not points:
        raise InputError(f"{path} holds no vertices (lines that begin with v)")
    vertices = np.loadtxt(points, usecols=range(min(len(points[0].split()), 3)), ndmin=2)
    return Shape(vertices, _triangles(polygons, vertices), {})


def _read_off(path: Path) -> Shape:
    # trimesh would accept a file that lacks its last faces.
    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))
    counts, *lines = filter(str.strip, re.sub(r"^\s*\w*OFF", "", text).splitlines())
    n_vertices, n_faces = map(int, counts.split()[:2])
    rows = [line.split() for line in lines[n_vertices : n_vertices + n_faces]]
    if len(lines) < n_vertices + n_faces or any(len(row) <= int(row[0]) for row in rows):
        raise InputError(f"{path} is cut short of its {n_vertices} vertices and {n_faces} faces")
    vertices = np.loadtxt(lines[:n_vertices], usecols=range(3), ndmin=2)
    return Shape(vertices, _triangles([row[1 : int(row[0]) + 1] for row in rows], vertices), {})


def _read_stl(path: Path) -> Shape:
    from trimesh.exchange import stl

    encoded = path.read_bytes()
    try:
        loaded = stl.load_stl_binary(BytesIO(encoded))
    except stl.HeaderError:
        loaded = stl.load_stl_ascii(BytesIO(encoded.decode("ascii", "ignore").encode()))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    if not solids:
        raise InputError(f"{path} holds no triangles, or is cut short")
    corners = np.concatenate([solid["vertices"] for solid in solids], dtype=np.float64)
    kept, faces = np.unique(first_copies(corners), return_inverse=True)
    return Shape(corners[kept], faces.reshape(-1, 3), {})


def first_copies(points: np.ndarray) -> np.ndarray:
    """Return, for each point, the index of the first one at the same place."""
    order = np.lexsort(points.T)
    is_new = np.ones(len(points), bool)
    is_new[1:] = np.diff(points[order], axis=0).any(axis=1)
    firsts = np.empty_like(order)
    firsts[order] = order[is_new][np.cumsum(is_new) - 1]
    return firsts


def _triangles(polygons: np.ndarray | Sequence[Any], vertices: np.ndarray) -> np.ndarray:
    by_size: dict[int, Any] = defaultdict(list)
    if isinstance(polygons, np.ndarray):
        by_size[polygons.shape[1]] = polygons
    else:
        for polygon in polygons:
            by_size[len(polygon)].append(polygon)
    groups = [np.array(group, np.int64) for size, group in by_size.items() if size >= 3]
    if any(group.min() < 0 or group.max() >= len(vertices) for group in groups):
        raise ValueError(f"a face names a vertex that is not among its {len(vertices):,}")
    return np.concatenate([_NO_FACES, *(_fans(group, vertices) for group in groups)])


def _fans(polygons: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Cut polygons of one size from their most concave corner, so that a dent is not covered."""
    size = polygons.shape[1]
    if size == 3:
        return polygons
    corners = np.pad(vertices, [(0, 0), (0, 3 - vertices.shape[1])])[polygons]
    sides = np.roll(corners, -1, axis=1) - corners
    normals = np.cross(corners - corners[:, :1], sides).sum(axis=1, keepdims=True)
    turns = (np.cross(np.roll(sides, 1, axis=1), sides) * normals).sum(axis=2)
    hubs = np.where(turns.min(axis=1) < 0, turns.argmin(axis=1), 0)
    fan = np.array([(0, k, k + 1) for k in range(1, size - 1)]).ravel()
    return np.take_along_axis(polygons, (hubs[:, None] + fan) % size, axis=1).reshape(-1, 3)
