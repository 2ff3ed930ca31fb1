"""Descend on atoms and weights together, by preconditioned L-BFGS."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from remblai._core.progress import progress
from remblai._numerics.lbfgs import Lbfgs
from remblai.learn._problem import Problem
from remblai.learn._simplex import atoms_from_logs, weights_from_roots
from remblai.learn._start import sample_rows
from remblai.results import Convergence, Result

_ROOT_SCALE = 4.0
"""Roots of weights are stored this much larger, so that one step limit suits both blocks."""
_PATIENCE = 25


@dataclass(frozen=True, repr=False, eq=False)
class Snapshot(Result):
    """The best model so far, as a fit's `callback` sees it after each evaluation."""

    iteration: int
    error: float
    atoms: np.ndarray
    weights: np.ndarray


class Descent:
    """One run from one start. Its variables are the logs of atoms, then the roots of weights."""

    def __init__(self, problem: Problem, atoms: np.ndarray, weights: np.ndarray) -> None:
        self.problem, self.n_atoms = problem, len(atoms)
        variables = np.concatenate([np.log(atoms).ravel(), _ROOT_SCALE * np.sqrt(weights).ravel()])
        self.search = Lbfgs(variables[None], memory=12, max_step=2.0)
        self.errors: list[float] = []
        self._rows = sample_rows(problem.data, self.n_atoms)
        sample = problem.data[self._rows]
        self._sample_curvature = sample**problem.loss.power * (len(problem.data) / len(sample))
        self._spread = problem.spread(sample)

    def _split(self, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs, roots = np.split(variables[0], [self.n_atoms * self.problem.data.n_cells])
        return logs.reshape(self.n_atoms, -1), roots.reshape(-1, self.n_atoms)

    def step(self) -> None:
        """Spend one evaluation of the loss and gradient."""
        logs, roots = self._split(self.search.trial)
        (atoms, to_logs), (weights, to_roots) = atoms_from_logs(logs), weights_from_roots(roots)
        found = self.problem.gradients(atoms, weights, self.problem.all_rows)
        gradient = np.concatenate([to_logs(found.atoms).ravel(), to_roots(found.weights).ravel()])
        curvature = self._curvature(atoms, weights, roots)
        self.search.tell(found.losses.sum()[None], gradient[None], 1 / curvature[None])
        self.errors.append(float(self.search.value[0, 0]))

    def _curvature(self, atoms: np.ndarray, weights: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Estimate the diagonal of the Gauss–Newton matrix.

        A cell of an atom acts on cells of its own mass if it travels, and on the same cell of the
        data if it stays, so we take the mean. The floor keeps faint cells from leaping.
        """
        power, use = self.problem.loss.power, (weights**2).sum(axis=0)[:, None] + 0.1
        staying = (weights[self._rows] ** 2).T @ self._sample_curvature
        of_logs = (staying + use * atoms**power) / 2 + use * (0.2 / atoms.shape[1]) ** power
        of_roots = 8 * self._spread / (roots**2).sum(axis=1)
        return np.concatenate([of_logs.ravel(), np.repeat(of_roots, self.n_atoms)])

    def snapshot(self) -> Snapshot:
        """Return the best model so far."""
        logs, roots = self._split(self.search.point)
        atoms = atoms_from_logs(logs)[0].reshape(-1, *self.problem.data.shape)
        return Snapshot(len(self.errors), self.errors[-1], atoms, weights_from_roots(roots)[0])

    def convergence(self, tol: float) -> Convergence:
        """Judge by the share of the error that the last few evaluations removed."""
        negligible = 1e-9 * self._spread * len(self.problem.data)
        earlier = self.errors[max(0, len(self.errors) - 1 - _PATIENCE)]
        gain = (earlier - self.errors[-1]) / (earlier + negligible)
        converged = (len(self.errors) > _PATIENCE and gain <= tol) or self.errors[-1] <= negligible
        return Convergence(converged, len(self.errors), gain)

    def run(self, max_iter: int, tol: float, callback: Callable[[Snapshot], object] | None) -> None:
        """Step until convergence, the budget's end, or a callback that returns True."""
        with progress("Learning atoms", max_iter) as report:
            while len(self.errors) < max_iter:
                self.step()
                report.update(len(self.errors), f"error {self.errors[-1]:.4g}")
                if (callback and callback(self.snapshot())) or self.convergence(tol).converged:
                    return


def default_budget(problem: Problem, n_atoms: int) -> int:
    """Return a number of evaluations: enough for any problem, and more for one that is cheap."""
    cost = len(problem.data) * n_atoms * problem.data.n_cells * problem.mixer.recipe.n_steps
    return int(np.clip(1e9 / cost, 150, 600))
