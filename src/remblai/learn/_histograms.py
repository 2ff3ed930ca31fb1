"""A checked set of histograms that is read a few rows at a time, and never copied whole."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.threads import spans

_CHUNK_CELLS = 2**18


class Histograms:
    """Rows of an array shaped (n, *grid), flattened and scaled to unit mass as they are read.

    With `skip_empty`, all-zero rows are left out instead of refused; `kept` lists the others.
    """

    def __init__(self, values: Any, name: str, skip_empty: bool = False) -> None:
        plain = isinstance(values, np.ndarray) and not np.ma.isMaskedArray(values)
        self._values = values if plain else checks.real_array(values, name)
        self.n_given, *shape = self._values.shape or (0,)
        self.shape, self.n_cells = tuple(shape), math.prod(shape)
        if not (self.n_given and self.shape and self.n_cells):
            checks.mass_stack(values, name)
        self.dtype = checks.real_array(self._values[:0], name).dtype
        self._chunk = max(1, _CHUNK_CELLS // self.n_cells)
        filled = [
            checks.filled_rows(self._values[rows], name, rows.start, skip_empty)
            for rows in spans(self.n_given, self._chunk)
        ]
        self.kept = np.flatnonzero(np.concatenate(filled))

    def __len__(self) -> int:
        return len(self.kept)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        values = np.asarray(self._values[self.kept[rows]], np.float64)
        return checks.unit_rows(values.reshape(len(values), self.n_cells))

    def chunks(self) -> Iterator[np.ndarray]:
        """Yield all the rows, a few at a time."""
        return (self[rows] for rows in spans(len(self), self._chunk))
