"""Mixture weights: one row for each datum and one column for each atom."""

from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.atomic import atomic_path
from remblai._core.errors import InputError
from remblai.io import arrays, formats
from remblai.io.contents import Contents, PathLike

SUFFIXES = (".csv", ".npy")


def read_weights(path: PathLike, n_atoms: int) -> np.ndarray:
    """Read a table or array of weights, shaped (n, n_atoms), and scale each row to sum to one."""
    source = formats.one_source(path)
    values = formats.read(source).values
    if values.ndim == 1:
        values = values[:, None] if n_atoms == 1 else values[None]
    if values.ndim != 2 or values.shape[1] != n_atoms:
        raise InputError(
            f"{source} is shaped {values.shape}; give rows of {n_atoms} weights, one for each atom"
        )
    return checks.mixture_weights(values, n_atoms, str(source))


def write_weights(path: PathLike, weights: Any) -> None:
    """Write weights shaped (n, n_atoms) as .npy, or as .csv under a commented header."""
    formats.check_suffix(path, SUFFIXES)
    rows = np.atleast_2d(checks.finite_array(weights, "weights"))
    with atomic_path(path) as draft:
        if formats.has_suffix(path, [".npy"]):
            arrays.write(draft, Contents(rows))
        else:
            header = ",".join(f"atom_{index}" for index in range(rows.shape[1]))
            np.savetxt(draft, rows, fmt="%s", delimiter=",", header=header)
