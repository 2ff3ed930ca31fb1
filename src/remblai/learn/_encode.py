"""The best weights for fixed atoms. Each datum is solved, and stopped, on its own."""

from typing import NamedTuple

import numpy as np

from remblai._core.arrays import Array, namespace
from remblai._core.progress import progress
from remblai._core.threads import spans
from remblai.learn import _sketch
from remblai.learn._devices import host, placed
from remblai.learn._losses import Loss
from remblai.learn._newton import SimplexSearch
from remblai.learn._problem import Problem, Setup

_HESSIAN_VALUES = 2**18


class Codes(NamedTuple):
    """For each datum: its weights, their loss, the evaluations spent and the next step's size."""

    weights: np.ndarray
    losses: np.ndarray
    iterations: np.ndarray
    steps: np.ndarray


def encode(problem: Problem, atoms: Array, tol: float = 1e-5, max_iter: int = 100) -> Codes:
    """Return every datum's weights, once their next step would be under `tol`."""
    guesses, hessian = guess(problem, atoms), central_hessian(problem.setup, atoms)
    found = []
    with progress("Finding weights", len(guesses)) as report:
        for span in spans(len(guesses), max(16, _HESSIAN_VALUES // hessian.size)):
            search, active = (
                SimplexSearch(guesses[span], hessian),
                np.arange(span.stop - span.start),
            )
            for _ in range(max_iter):
                trial = problem.gradients(atoms, search.trial[active], span.start + active)
                search.tell(active, host(trial.losses), host(trial.weights))
                active = active[search.steps[active] > tol]
                report.update(span.stop - len(active))
                if not len(active):
                    break
            found.append(Codes(search.point, search.value, search.evaluations, search.steps))
    return joined(found)


def joined(parts: list[Codes]) -> Codes:
    """Return the codes of consecutive sets of data as one."""
    return Codes(*map(np.concatenate, zip(*parts, strict=True)))


def guess(problem: Problem, atoms: Array) -> np.ndarray:
    """Return for each datum the best of a few cheap guesses at its weights."""
    guesses = [
        _sketch.nearest_weights(picture, host(atoms), problem.data.chunks())
        for picture in problem.setup.pictures
    ]
    if problem.data.is_masked:  # A hole misleads the pictures.
        corners = _sketch.inside(np.eye(atoms.shape[0]), 0.5)
        guesses += [np.broadcast_to(row, guesses[0].shape) for row in (*corners, corners.mean(0))]
    stack = _sketch.inside(np.stack(guesses), 1e-3)
    losses = [problem.losses(atoms, weights) for weights in stack]
    return stack[np.argmin(losses, axis=0), problem.all_rows]


def central_hessian(setup: Setup, atoms: Array) -> np.ndarray:
    """Return the Gauss–Newton matrix at equal weights."""
    n_atoms = atoms.shape[0]
    nudge = min(0.05, 1 / n_atoms)
    weights = nudged(np.full(n_atoms, 1 / n_atoms), nudge)
    masses = setup.mixer.render(atoms, placed(weights, atoms))
    return gauss_newton(setup.loss, masses, masses[:1, :], nudge)


def nudged(weights: np.ndarray, nudge: float) -> np.ndarray:
    """Return rows of weights in which each atom in turn takes `nudge` from the heaviest."""
    corners = np.eye(len(weights))
    return weights + nudge * (corners - corners[np.argmax(weights)])


def gauss_newton(loss: Loss, masses: Array, centre: Array, nudge: float) -> np.ndarray:
    """Return the loss's curvature in the weights, from the barycenters of `nudged` weights.

    `centre` is the barycenter before the nudge. The result is positive definite: it is made so in
    the direction that changes the sum of the weights, and between atoms that are alike.
    """
    xp = namespace(masses)
    # Half way there, a cell that empties cannot make the slope infinite.
    slopes = 2 * loss.compare((masses + centre) / 2, xp.broadcast_to(centre, masses.shape))[1]
    products = host((masses - centre) @ slopes.mT) / nudge**2
    centring = np.eye(len(products)) - 1 / len(products)
    values, vectors = np.linalg.eigh(centring @ (products + products.T) / 2 @ centring)
    floor = 1e-6 * values[-1] + 1e-9 * loss.scale * float(xp.sum(centre**loss.power))
    values = np.maximum(abs(values), floor)
    return (vectors * values) @ vectors.T + values[-1] / len(values)
