"""Dots as a vector drawing."""

import math

import numpy as np

from remblai._core import checks
from remblai._core.atomic import atomic_path
from remblai.io import formats
from remblai.io.contents import PathLike

WRITES = (".svg",)


def write_dots(
    path: PathLike, points: np.ndarray, radius: float, shape: tuple[int, int], light: bool = False
) -> None:
    """Write an SVG of one circle for each (row, column) of a picture, white on black if `light`."""
    formats.check_suffix(path, WRITES)
    (height, width), radius = shape, checks.positive(radius, "radius")
    paper, ink = ("black", "white") if light else ("white", "black")
    digits = max(2 - math.floor(math.log10(radius)), 1)
    circle = f'<circle cx="%.{digits}f" cy="%.{digits}f" r="{radius:.{digits + 1}f}"/>'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}">\n'
        f'<rect width="{width}" height="{height}" fill="{paper}"/>\n<g fill="{ink}">'
    )
    centres = checks.finite_array(points, "points")[:, ::-1] + 0.5
    with atomic_path(path) as draft:
        np.savetxt(draft, centres, circle, header=opening, footer="</g>\n</svg>", comments="")
