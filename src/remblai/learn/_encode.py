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
from remblai.learn._problem import Problem

_HESSIAN_VALUES = 2**18


class Codes(NamedTuple):
    """For each datum: its weights, their loss, the evaluations spent and the next step's size."""

    weights: np.ndarray
    losses: np.ndarray
    iterations: np.ndarray
    steps: np.ndarray


def encode(problem: Problem, atoms: Array, tol: float = 1e-5, max_iter: int = 100) -> Codes:
    """Return every datum's weights, once their next step would be under `tol`."""
    guesses, hessian = first_guess(problem, atoms)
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


def first_guess(problem: Problem, atoms: Array) -> tuple[np.ndarray, np.ndarray]:
    """Return each datum's best among a few cheap guesses, and the curvature at equal weights."""
    setup, n_atoms = problem.setup, atoms.shape[0]
    nudge, centre = min(0.05, 1 / n_atoms), np.full(n_atoms, 1 / n_atoms)
    masses = setup.mixer.render(atoms, placed(nudged(centre, nudge), atoms))
    # The corners of the tangent plane serve better than the atoms for a mean of cells.
    slopes = host(masses - masses[:1, :]) / nudge
    corners = host(masses[:1, :]) + slopes - slopes.mean(axis=0)
    guesses = [
        _sketch.nearest_weights(_sketch.cells, corners, problem.data.chunks()),
        _sketch.nearest_weights(setup.pictures[-1], host(atoms), problem.data.chunks()),
    ]
    if problem.data.is_masked:  # A hole misleads the pictures.
        others = *_sketch.inside(np.eye(n_atoms), 0.5), centre
        guesses += [np.broadcast_to(row, guesses[0].shape) for row in others]
    stack = _sketch.inside(np.stack(guesses), 1e-3)
    best = np.argmin([problem.losses(atoms, weights) for weights in stack], axis=0)
    return stack[best, problem.all_rows], gauss_newton(setup.loss, masses, masses[:1, :], nudge)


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
