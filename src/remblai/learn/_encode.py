"""The best weights for fixed atoms. Each datum is solved, and stopped, on its own."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from remblai._core.progress import progress
from remblai._core.threads import spans
from remblai._numerics.lbfgs import Lbfgs
from remblai.learn import _sketch
from remblai.learn._problem import Problem
from remblai.learn._simplex import weights_from_roots

_ROWS_AT_ONCE = 4096


class Codes(NamedTuple):
    """For each datum: its weights, their loss, the evaluations spent and the last step's size."""

    weights: np.ndarray
    losses: np.ndarray
    iterations: np.ndarray
    steps: np.ndarray


def encode(problem: Problem, atoms: np.ndarray, tol: float = 1e-6, max_iter: int = 100) -> Codes:
    """Return every datum's weights, once their next step would be under `tol`."""
    guesses = [
        _sketch.inside(_sketch.nearest_weights(picture, atoms, problem.data.chunks()), 0.02)
        for picture in problem.pictures
    ]
    losses = [problem.losses(atoms, guess, problem.all_rows) for guess in guesses]
    weights = np.stack(guesses)[np.argmin(losses, axis=0), problem.all_rows]
    codes = Codes(
        weights, np.min(losses, axis=0), np.zeros(len(weights), int), np.full(len(weights), np.inf)
    )
    with progress("Finding weights", len(weights)) as report:
        for rows in spans(len(weights), _ROWS_AT_ONCE):
            for n_left in _descend(problem, atoms, codes, problem.all_rows[rows], tol, max_iter):
                report.update(rows.stop - n_left)
    return codes


def _descend(
    problem: Problem, atoms: np.ndarray, codes: Codes, rows: np.ndarray, tol: float, max_iter: int
) -> Iterator[int]:
    """Improve some rows of `codes` in place, and yield how many are unfinished."""
    search = Lbfgs(np.sqrt(codes.weights[rows]), memory=max(10, 2 * len(atoms)), max_step=0.25)
    inverse_curvature, active = 1 / (8 * problem.spread(atoms)), np.ones(len(rows), bool)
    for _ in range(max_iter):
        weights, pull_back = weights_from_roots(search.trial[active])
        found = problem.gradients(atoms, weights, rows[active])
        losses, gradient = np.full(len(rows), np.inf), np.zeros_like(search.trial)
        losses[active], gradient[active] = found.losses, pull_back(found.weights)
        better = search.tell(losses, gradient, inverse_curvature)
        codes.weights[rows[better]], codes.losses[rows[better]] = (
            weights[better[active]],
            losses[better],
        )
        codes.iterations[rows[active]] += 1
        codes.steps[rows[active]] = abs(search.trial - search.point)[active].max(axis=1)
        active &= codes.steps[rows] > tol
        yield int(active.sum())
        if not active.any():
            return
