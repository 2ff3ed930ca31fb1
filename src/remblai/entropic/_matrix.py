"""Kernels of cost matrices."""

from functools import cached_property
from typing import Any

import numpy as np

from remblai._core.arrays import log_masses
from remblai._core.threads import parallel_map, spans, thread_count
from remblai.entropic._kernel import Kernel

_BLOCK = 2**19
"""The entries that one thread takes at a time."""
_TOP, _LEAST_INPUT, _LEAST_ENTRY = 650.0, -46.0, -645.0
"""Logs that keep every product of the plain tier far from both overflow and the slow subnormals."""
_TRUSTED = np.exp(_TOP + _LEAST_ENTRY + 46)
"""Above this, all that was flushed from a sum is below its rounding."""


class DenseKernel(Kernel):
    """exp(−costs / gamma). A plain matrix product serves wherever it is exact."""

    def __init__(self, costs: np.ndarray, gamma: float, symmetric: bool = False) -> None:
        self._costs, self.gamma = np.ascontiguousarray(costs, np.float64), gamma
        self._symmetric, self.shape = symmetric, costs.shape
        self._blocks = spans(len(costs), max(1, _BLOCK // costs.shape[1]))

    @cached_property
    def transposed(self) -> Kernel:
        """The kernel of the transposed cost."""
        return self if self._symmetric else DenseKernel(self._costs.T, self.gamma)

    @cached_property
    def _plain(self) -> tuple[np.ndarray, np.ndarray]:
        """The kernel with each row scaled to a largest entry of one, and the scales' logs."""
        matrix, lowest = np.empty_like(self._costs), self._costs.min(axis=1, keepdims=True)
        lowest[lowest == np.inf] = 0

        def fill(rows: slice) -> None:
            matrix[rows] = _flushed_exp(
                (lowest[rows] - self._costs[rows]) / self.gamma, _LEAST_ENTRY
            )

        parallel_map(fill, self._blocks)
        return matrix, lowest[:, 0] / -self.gamma

    def softmin(self, logs: np.ndarray) -> np.ndarray:
        """Return ``log(K · exp(logs))``."""
        batch = np.ascontiguousarray(logs, np.float64).reshape(-1, self.shape[1])
        shift = batch.max(axis=1, keepdims=True, initial=-1e300) - _TOP
        # Raising the least inputs errs by as little as flushing them would, in fewer steps.
        inputs, (matrix, scales) = np.exp(np.maximum(batch - shift, _LEAST_INPUT)), self._plain

        def smooth(rows: slice) -> np.ndarray:
            sums = inputs @ matrix[rows].T
            if sums.min() > _TRUSTED:
                return np.log(sums) + (shift + scales[rows])
            out = np.log(np.maximum(sums, _TRUSTED)) + (shift + scales[rows])
            self._mend(batch, sums <= _TRUSTED, self._costs[rows], out)
            return out

        blocks = self._blocks
        out = smooth(blocks[0]) if len(blocks) == 1 else np.hstack(parallel_map(smooth, blocks))
        return out.reshape(*logs.shape[:-1], -1).astype(logs.dtype, copy=False)

    def _mend(
        self, batch: np.ndarray, doubtful: np.ndarray, costs: np.ndarray, out: np.ndarray
    ) -> None:
        from remblai.entropic._matrix_rows import dense_rows  # Mild problems never load Numba.

        for logs, rows, line in zip(batch, doubtful, out, strict=True):
            dense_rows(costs, 1 / self.gamma, logs, np.flatnonzero(rows), line)

    def log_rows(self, rows: np.ndarray, model: np.ndarray) -> np.ndarray:
        """Return the logs of some rows of K."""
        return self._costs[rows] / -self.gamma

    def cost(self, sent: np.ndarray, logs: np.ndarray) -> np.ndarray:
        """Return Σ plan × cost, where each row shares out what it has `sent` as `logs` bid."""
        smoothed = np.maximum(self.softmin(logs), -1e300)

        def means(rows: slice) -> np.ndarray:
            costs = self._costs[rows]
            shares = _flushed_exp(logs - costs / self.gamma - smoothed[rows, None], _LEAST_ENTRY)
            return np.vecdot(shares, np.minimum(costs, 1e300))

        return sent @ np.concatenate(parallel_map(means, self._blocks))

    def batch_cells(self) -> int:
        """Return a size that fills a matrix product yet leaves batches for every thread."""
        return max(2**14, 32 * self.shape[1])

    def most_threads(self) -> int:
        """Return the thread count."""
        return thread_count()


def _flushed_exp(logs: np.ndarray, least: float) -> np.ndarray:
    return np.exp(np.maximum(logs, least)) * (logs > least)


class SparseKernel(Kernel):
    """exp(−costs / gamma) on the stored entries of a CSR array, and zero elsewhere."""

    def __init__(self, costs: Any, gamma: float) -> None:
        self._costs, self.gamma, self.shape = costs, gamma, costs.shape
        self._log_kernel = costs.data.astype(np.float64) / -gamma

    @cached_property
    def transposed(self) -> Kernel:
        """The kernel of the transposed cost."""
        return SparseKernel(self._costs.T.tocsr(), self.gamma)

    def softmin(self, logs: np.ndarray) -> np.ndarray:
        """Return ``log(K · exp(logs))``."""
        return self._softmin(self._log_kernel, logs)

    def cost(self, sent: np.ndarray, logs: np.ndarray) -> np.ndarray:
        """Return Σ plan × cost, where each row shares out what it has `sent` as `logs` bid."""
        costs = np.minimum(self._costs.data.astype(np.float64), 1e300)
        weighted = self._softmin(self._log_kernel + log_masses(costs - costs.min()), logs)
        return sent @ (np.exp(weighted - np.maximum(self.softmin(logs), -1e300)) + costs.min())

    def _softmin(self, log_kernel: np.ndarray, logs: np.ndarray) -> np.ndarray:
        from remblai.entropic._matrix_rows import sparse_rows

        batch = np.ascontiguousarray(logs, np.float64).reshape(-1, self.shape[1])
        out = np.empty((len(batch), self.shape[0]))
        sparse_rows(self._costs.indptr, self._costs.indices, log_kernel, batch, out)
        return out.reshape(*logs.shape[:-1], -1).astype(logs.dtype, copy=False)

    def most_threads(self) -> int:
        """Return the thread count."""
        return thread_count()
