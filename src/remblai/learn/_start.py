"""Where a fit begins. The start matters more than any other choice."""

import numpy as np

from remblai._core import checks
from remblai.learn import _sketch
from remblai.learn._histograms import Histograms
from remblai.learn._problem import Problem

_SAMPLE_CELLS = 2**21
_PROBE_ROWS = 32


def sample_rows(data: Histograms, n_atoms: int) -> np.ndarray:
    """Return the indices of a bounded number of rows, evenly spread and both ends included."""
    count = min(len(data), max(16, 2 * n_atoms, min(1024, _SAMPLE_CELLS // data.n_cells)))
    return np.linspace(0, len(data) - 1, count).round().astype(int)


def choose_start(
    problem: Problem,
    n_atoms: int,
    atoms: np.ndarray | None,
    weights: np.ndarray | None,
    rng: np.random.Generator | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Complete the given atoms and weights, in the picture that explains the data best.

    Without `rng` the atoms begin at extreme data, and with it at random ones.
    """
    rows = sample_rows(problem.data, n_atoms)
    sample, starts = problem.data[rows], []
    for picture in problem.pictures:
        if atoms is not None:
            corners = atoms
        elif weights is not None:
            corners = sample[np.argmax(weights[rows], axis=0)]
        elif rng is not None:
            corners = sample[rng.choice(len(sample), n_atoms, replace=n_atoms > len(sample))]
        else:
            corners = sample[sorted(_sketch.extremes(picture(sample), n_atoms))]
        shares = (
            _sketch.nearest_weights(picture, corners, problem.data.chunks())
            if weights is None
            else weights
        )
        if picture is _sketch.cells and atoms is None:
            shares = _sketch.inside(shares, 0.4) if weights is None else shares
            corners = _regress(sample, shares[rows])
        starts.append(
            (_with_floor(corners), _sketch.inside(shares, 1e-2 if weights is None else 1e-6))
        )
    probe = rows[:: -(-len(rows) // _PROBE_ROWS)]
    return min(starts, key=lambda start: problem.losses(start[0], start[1][probe], probe).sum())


def _regress(sample: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the atoms whose plain means fit the sample best, kept well above zero.

    For weights drawn inwards these lie beyond the data, where the best atoms usually are.
    """
    mean = sample.mean(axis=0)
    normal = weights.T @ weights + 1e-3 * np.eye(weights.shape[1])
    atoms = mean + np.linalg.solve(normal, weights.T @ (sample - mean))
    typical = checks.unit_rows((weights**2 + 1e-12).T @ sample)
    return np.maximum(atoms, 0.3 * typical) + 0.05 * mean


def _with_floor(atoms: np.ndarray) -> np.ndarray:
    """Put a trace of mass in every cell: a log variable is slow to come back from far below."""
    return checks.unit_rows(np.maximum(checks.unit_rows(atoms), 1e-4 / atoms.shape[1]))
