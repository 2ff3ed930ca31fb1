"""Where a fit begins. The start matters more than any other choice."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from remblai._core import checks
from remblai._core.arrays import even_indices
from remblai.learn import _sketch
from remblai.learn._devices import host, placed
from remblai.learn._histograms import Histograms
from remblai.learn._problem import Problem

_SAMPLE_CELLS = 2**21
PROBE_ROWS = 32
_PARTING = 0.1
"""The share of the way that equal atoms are moved towards different data."""


def sample_size(n_cells: int, n_atoms: int) -> int:
    """Return how many rows stand for a whole set."""
    return max(16, 2 * n_atoms, min(1024, _SAMPLE_CELLS // n_cells))


def sample_rows(data: Histograms, n_atoms: int) -> np.ndarray:
    """Return the indices of the rows that stand for these data."""
    return even_indices(len(data), sample_size(data.n_cells, n_atoms))


class Guess(NamedTuple):
    """Guesses weights from the nearest mean of `corners` in a `picture`, drawn `inwards`."""

    picture: _sketch.Picture
    corners: np.ndarray
    inwards: float

    def __call__(self, chunks: Iterable[np.ndarray]) -> np.ndarray:
        """Return the weights of all these rows."""
        nearest = _sketch.nearest_weights(self.picture, self.corners, chunks)
        return _sketch.inside(_sketch.inside(nearest, self.inwards), 1e-2)


class Start(NamedTuple):
    """The first atoms, and the first weights or a way to guess them."""

    atoms: np.ndarray
    guess: Guess
    given_weights: np.ndarray | None

    def weights(self, problem: Problem) -> np.ndarray:
        """Return the first weights of all the data, none of them zero."""
        if self.given_weights is not None:
            return _sketch.inside(self.given_weights, 1e-6)
        return np.concatenate(problem.by_shards(_guess_shard, self.guess))


def _guess_shard(shard: Problem, guess: Guess) -> np.ndarray:
    return guess(shard.data.chunks())


def choose_start(
    problem: Problem,
    n_atoms: int,
    atoms: np.ndarray | None,
    weights: np.ndarray | None,
    rng: np.random.Generator | None,
) -> Start:
    """Complete the given atoms and weights, in the picture that explains the data best.

    Without `rng` the atoms begin at extreme data, and with it at random ones.
    """
    rows, model = sample_rows(problem.data, n_atoms), problem.setup.model
    sample, stride = _filled(problem, rows), -(-len(rows) // PROBE_ROWS)
    probe, starts = problem.subset(rows[::stride]), []
    # Atoms that begin alike, with like weights, would get like gradients and never part.
    weights_tie = weights is not None and _has_twins(weights[rows].T)
    weights_lead = weights is not None and not weights_tie
    for picture in problem.setup.pictures:
        if atoms is not None and (weights_lead or not _has_twins(atoms)):
            corners = atoms
        elif weights is not None and weights_lead:
            corners = sample[np.argmax(weights[rows], axis=0)]
        elif rng is not None:
            corners = sample[rng.choice(len(sample), n_atoms, replace=n_atoms > len(sample))]
        else:
            corners = sample[sorted(_sketch.extremes(picture(sample), n_atoms))]
            corners = corners if atoms is None else atoms + _PARTING * (corners - atoms)
        regressed = picture is _sketch.cells and atoms is None and not weights_tie
        guess = Guess(picture, corners, 0.4 if regressed else 0.0)
        shares = guess([sample]) if weights is None else weights[rows]
        first = _with_floor(_regress(sample, shares) if regressed else corners, problem.data.unit)
        starts.append((probe.losses(placed(first, model), shares[::stride]).sum(), first, guess))
    _, first, guess = min(starts, key=lambda start: start[0])
    return Start(first, guess, weights)


def _has_twins(rows: np.ndarray) -> bool:
    return len({row.tobytes() for row in rows}) < len(rows)


def _filled(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Return some rows, each gap filled with a mean of the observed cells around it."""
    sample, model = problem.data[rows], problem.setup.model
    if not problem.data.is_masked:
        return sample
    seen = np.asarray(problem.data.as_given(rows)[1]).reshape(sample.shape)
    kernel = problem.setup.mixer.kernel
    mass, count = (
        host(kernel.softmin(placed(np.log(x), model))) for x in (sample + 1e-300, seen + 1e-100)
    )
    filled = np.where(seen, sample, np.minimum(np.exp(mass - count), sample.max(axis=1)[:, None]))
    return checks.unit_rows(filled) if problem.data.unit else filled


def _regress(sample: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the atoms whose plain means fit the sample best, kept well above zero.

    For weights drawn inwards these lie beyond the data, where the best atoms usually are.
    """
    mean = sample.mean(axis=0)
    normal = weights.T @ weights + 1e-3 * np.eye(weights.shape[1])
    atoms = mean + np.linalg.solve(normal, weights.T @ (sample - mean))
    typical = checks.unit_rows((weights**2 + 1e-12).T) @ sample
    return np.maximum(atoms, 0.3 * typical) + 0.05 * mean


def _with_floor(atoms: np.ndarray, unit: bool) -> np.ndarray:
    """Put a trace of mass in every cell: a log variable is slow to come back from far below."""
    floored = np.maximum(atoms, 1e-4 * atoms.mean(axis=1, keepdims=True))
    return checks.unit_rows(floored) if unit else floored
