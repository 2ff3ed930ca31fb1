"""An isotropic BRDF, tabulated in Rusinkiewicz's half and difference angles as MERL's are.

The surface's normal is z. Entry (i, j, k) of n × m × l is at θh = (i / n)² π/2, θd = (j / m) π/2
and φd = (k / l) π. Reciprocity gives the other half of φd.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.errors import InputError
from remblai._numerics.multilinear import lookup
from remblai.results import Result

MERL_SHAPE = (90, 90, 180)
_MOST_PIXELS = 4096


@dataclass(frozen=True, init=False, repr=False, eq=False)
class BRDF(Result):
    """A material's reflectance per steradian. Call it with incoming and outgoing directions.

    Parameters
    ----------
    table
        Shaped (θh, θd, φd, channels). Negative entries, which mark unmeasured ones, are kept in
        files. In use they take the value of the last measured entry along θd.

    Examples
    --------
    >>> matte = BRDF(np.full((9, 9, 18, 1), 1 / np.pi))
    >>> matte([0, 0, 1], [1, 0, 1]).round(3)
    array([0.318], dtype=float32)
    """

    table: np.ndarray

    def __init__(self, table: Any) -> None:
        values = checks.finite_array(table, "table")
        if values.ndim != 4 or values.shape[3] not in (1, 3):
            raise InputError(f"table must be shaped (θh, θd, φd, 1 or 3), not {values.shape}")
        vars(self).update(table=values)

    def filled(self) -> np.ndarray:
        """Return the table in float32, with no unmeasured entries."""
        values = self.table.astype(np.float32)
        for column in range(values.shape[1]):
            entries = values[:, column]
            np.copyto(entries, values[:, column - 1] if column else 0, where=entries < 0)
        return values

    def __call__(self, incoming: Any, outgoing: Any) -> np.ndarray:
        """Return the reflectance for directions that point away from the surface, shaped (..., 3).

        The result has a last axis of channels, and is zero below the horizon.
        """
        incoming, outgoing = unit_pairs(incoming, outgoing)
        half, difference, around = half_and_difference(incoming, outgoing)
        n_half, n_difference, n_around, _ = self.table.shape
        cells = [
            np.sqrt(half / (np.pi / 2)) * n_half,
            difference / (np.pi / 2) * n_difference,
            around / np.pi * n_around,
        ]
        values = lookup(self.filled(), np.stack(cells), (False, False, True))
        return values * (np.minimum(incoming[..., 2:], outgoing[..., 2:]) >= 0)

    def render(self, light: Any = (-0.5, 0.5, 1.0), size: int = 256) -> np.ndarray:
        """Return a ball of the material under a distant `light`, with x right, y up and z to us.

        The pixels, shaped (size, size, channels), are linear light. A white matte ball peaks at 1.
        """
        if checks.whole_number(size, "size") > _MOST_PIXELS:
            raise InputError(f"size is {size}; give at most {_MOST_PIXELS}")
        light, _ = unit_pairs(light, (0, 0, 1))
        if light.shape != (3,):
            raise InputError(f"light must be one direction, not shaped {light.shape}")
        x, y = np.meshgrid(*[(np.arange(size) + 0.5) * 2 / size - 1] * 2)
        on_ball = x * x + y * y < 1
        x, y = x[on_ball], -y[on_ball]
        normals = np.stack([x, y, np.sqrt(1 - x * x - y * y)], axis=1)
        # The reflection that swaps z and a normal is a frame for it; seen from afar, none is -z.
        mirrors = normals + np.array([0, 0, 1])
        incoming, outgoing = (
            mirrors * (mirrors @ direction / mirrors[:, 2])[:, None] - direction
            for direction in (light, np.array([0, 0, 1]))
        )
        picture = np.zeros((size, size, self.table.shape[3]), np.float32)
        picture[on_ball] = np.pi * self(incoming, outgoing) * np.maximum(incoming[:, 2:], 0)
        return picture


def from_function(
    reflectance: Callable[[np.ndarray, np.ndarray], Any], shape: tuple[int, int, int] = MERL_SHAPE
) -> BRDF:
    """Tabulate ``reflectance(incoming, outgoing)``, for unit vectors shaped (n, 3).

    It returns n values, or n rows of red, green and blue. The normal is z.

    Examples
    --------
    >>> from_function(lambda i, o: i[:, 2] * o[:, 2], shape=(9, 9, 18))
    BRDF(table=<9 x 9 x 18 x 1 float32>)
    """
    above, incoming, outgoing = table_directions(shape)
    values = checks.finite_array(reflectance(incoming, outgoing), "the reflectance")
    if values.shape not in ((len(incoming), *channels) for channels in ((), (1,), (3,))):
        raise InputError(
            f"the reflectance has shape {values.shape}; return one value, or three, "
            f"for each of the {len(incoming)} pairs of directions"
        )
    return from_entries(above, np.maximum(values.reshape(len(incoming), -1), 0))


def from_entries(above: np.ndarray, values: np.ndarray) -> BRDF:
    """Return the BRDF with `values` where a table is `above` the horizon, and else unmeasured."""
    table = np.full((*above.shape, values.shape[1]), -1, np.float32)
    table[above] = values
    return BRDF(table)


def table_directions(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return which entries are above the horizon, and their incoming and outgoing directions."""
    if len(shape) != 3 or np.prod([checks.whole_number(n, "shape") for n in shape]) > 2**25:
        raise InputError(f"shape must be three sizes with a product of at most {2**25:,}")
    half, difference, around = np.ix_(*(np.arange(n) / n for n in shape))
    half, difference, around = half**2 * np.pi / 2, difference * np.pi / 2, around * np.pi
    x, y = np.sin(difference) * np.cos(around), np.sin(difference) * np.sin(around)
    along = np.sin(half) * np.cos(difference), 0, np.cos(half) * np.cos(difference)
    aside = x * np.cos(half), y, -x * np.sin(half)
    above = along[2] > np.abs(aside[2])
    middle, offset = (
        np.stack([np.broadcast_to(part, shape)[above] for part in parts], axis=1)
        for parts in (along, aside)
    )
    return above, middle + offset, middle - offset


def unit_pairs(incoming: Any, outgoing: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return two arrays of directions, scaled to length one and broadcast together."""
    units = []
    for given, name in ((incoming, "incoming"), (outgoing, "outgoing")):
        vectors = checks.finite_array(given, name).astype(float)
        if vectors.shape[-1:] != (3,) or not vectors.any(axis=-1).all():
            raise InputError(f"{name} must hold non-zero vectors, shaped (..., 3)")
        units.append(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
    try:
        first, second = np.broadcast_arrays(*units)
    except ValueError:
        raise InputError(
            f"incoming has shape {units[0].shape} but outgoing {units[1].shape}; make them agree"
        ) from None
    return first, second


def half_and_difference(incoming: np.ndarray, outgoing: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return θh, θd and φd for unit vectors."""
    (hx, hy, hz), (dx, dy, dz) = np.moveaxis([incoming + outgoing, incoming - outgoing], -1, 1)
    level = np.sqrt(hx * hx + hy * hy)
    length = np.sqrt(level * level + hz * hz)
    difference = np.arctan2(np.sqrt(dx * dx + dy * dy + dz * dz), length)
    return np.arctan2(level, hz), difference, np.arctan2(hx * dy - hy * dx, -dz * length)
