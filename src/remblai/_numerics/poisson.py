"""Poisson's equation on a regular grid, by the transforms that diagonalise it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft

from remblai._core.threads import thread_count

_LEAST_FOR_THREADS = 2**16
_LONGEST_DENSE = 48  # On axes no longer than this, matrix products beat the fast transforms.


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
        self._bases: list[np.ndarray] = []
        if max(shape) <= _LONGEST_DENSE:
            self._bases = [
                _waves(*axis).astype(dtype) for axis in zip(shape, periodic, strict=True)
            ]

    def solve(self, values: np.ndarray) -> np.ndarray:
        """Return u. The right-hand side `values` may be overwritten."""
        if self._bases:
            for basis in self._bases:  # Each product moves the first axis to the end.
                values = values.reshape(len(basis), -1).T @ basis
            values = values.ravel() * self._inverses.ravel()
            for basis in self._bases:
                values = values.reshape(len(basis), -1).T @ basis.T
            return values.reshape(self._inverses.shape)
        workers = thread_count() if values.size >= _LEAST_FOR_THREADS else 1
        options = {"overwrite_x": True, "workers": workers}
        spectrum = fft.dctn(values, axes=self._closed, **options)
        if self._rings:
            waves = fft.fftn(spectrum, axes=self._rings, **options) * self._inverses
            spectrum = np.ascontiguousarray(fft.ifftn(waves, axes=self._rings, **options).real)
        else:
            spectrum *= self._inverses
        return fft.idctn(spectrum, axes=self._closed, **options)


def _waves(n: int, wraps: bool) -> np.ndarray:
    """Return an axis's orthonormal eigenvectors as columns: Hartley's on a ring, else cosines."""
    cells, orders = np.ogrid[:n, :n]
    if wraps:
        return np.cos(2 * np.pi * cells * orders / n - np.pi / 4) * (2 / n) ** 0.5
    return np.cos(np.pi * (cells + 0.5) * orders / n) * np.sqrt((1 + (orders > 0)) / n)
