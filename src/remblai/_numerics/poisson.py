"""Poisson's equation on a regular grid, by the transforms that diagonalise it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft

from remblai._core.threads import thread_count

_LEAST_FOR_THREADS = 2**16


class GridPoisson:
    """Solves −Δu = f in second differences, with no flux through the ends of closed axes.

    The mean of f is ignored, and u has mean zero.

    Examples
    --------
    >>> GridPoisson((2,), (1.0,), (False,)).solve(np.array([1.0, -1.0]))
    array([ 0.5, -0.5])
    """

    def __init__(
        self,
        shape: Sequence[int],
        spacing: Sequence[float],
        periodic: Sequence[bool],
        dtype: Any = np.float64,
    ) -> None:
        self._rings = [axis for axis, wraps in enumerate(periodic) if wraps]
        self._closed = [axis for axis, wraps in enumerate(periodic) if not wraps]
        spectra = [
            (2 / step * np.sin(np.pi * np.arange(n) / (n if wraps else 2 * n))) ** 2
            for n, step, wraps in zip(shape, spacing, periodic, strict=True)
        ]
        eigenvalues = np.asarray(sum(np.ix_(*spectra)))
        eigenvalues.flat[0] = np.inf
        self._inverses = (1 / eigenvalues).astype(dtype)

    def solve(self, values: np.ndarray) -> np.ndarray:
        """Return u. The right-hand side `values` may be overwritten."""
        workers = thread_count() if values.size >= _LEAST_FOR_THREADS else 1
        options = {"overwrite_x": True, "workers": workers}
        spectrum = fft.dctn(values, axes=self._closed, **options)
        if self._rings:
            waves = fft.fftn(spectrum, axes=self._rings, **options) * self._inverses
            spectrum = np.ascontiguousarray(fft.ifftn(waves, axes=self._rings, **options).real)
        else:
            spectrum *= self._inverses
        return fft.idctn(spectrum, axes=self._closed, **options)
