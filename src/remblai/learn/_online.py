"""Learn atoms from one mini-batch after another, in memory that does not depend on their number.

Each step finds a batch's weights roughly, then moves the logs of the atoms by Adam (Kingma and Ba
2015). The model is a running mean of those logs, which averages the batches' noise away.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from remblai._core.arrays import Array, namespace
from remblai.learn import _encode
from remblai.learn._devices import host, placed
from remblai.learn._fit import Snapshot
from remblai.learn._newton import SimplexSearch
from remblai.learn._problem import Problem
from remblai.learn._simplex import PullBack, atoms_from_logs, masses_from_logs
from remblai.learn._start import Start
from remblai.results import Convergence

DEFAULT_BATCH = 32
_WEIGHT_EVALUATIONS = 4
"""With fewer, the weights' error biases the gradient of the atoms."""
_STRIDE, _DECAY = 0.7, 200
"""The longest step of a log, and the number of batches after which steps begin to shorten."""
_STEADY_BATCH = 16
"""Smaller batches take shorter steps, or their noise would raise the residual, and so the step."""
_MOMENTUM = 0.8
_FLOOR = 0.01


class Online(NamedTuple):
    """The optimiser between two batches."""

    logs: Array
    mean_logs: Array
    drift: Array
    """The running mean of the gradient."""
    power: Array
    """The running mean of its square."""
    n_steps: int


def begin(atoms: Array, n_steps: int = 0) -> Online:
    """Start from these atoms, with steps as cautious as after `n_steps`."""
    xp = namespace(atoms)
    return Online(xp.log(atoms), xp.log(atoms), xp.zeros_like(atoms), xp.zeros_like(atoms), n_steps)


def moved(state: Online, model: Array) -> Online:
    """Return the state in arrays like `model`."""
    return Online(*(placed(part, model) for part in state[:-1]), int(state.n_steps))  # type: ignore[call-arg]


def atoms_of(logs: Array, unit: bool) -> tuple[Array, PullBack]:
    """Return atoms of unit or of any mass, and the adjoint."""
    return atoms_from_logs(logs) if unit else masses_from_logs(logs)


def advance(old: Online, batch: Problem) -> tuple[Online, np.ndarray, float]:
    """Learn from a batch. Return the new state, and the batch's weights and mean loss."""
    xp, (atoms, to_logs) = namespace(old.logs), atoms_of(old.logs, batch.data.unit)
    search = SimplexSearch(*_encode.first_guess(batch, atoms))
    potentials, finish = batch.setup.mixer.prepare(atoms)
    for _ in range(_WEIGHT_EVALUATIONS):
        weights = placed(search.trial, atoms)
        found = batch.setup.mixer.sweep(potentials, atoms, weights, batch.judge())
        search.tell(batch.all_rows, host(found.losses), host(found.weights))
    error, count = float(search.value.mean()), old.n_steps + 1

    gradient = to_logs(finish(found).atoms) / len(batch.data)
    drift = _MOMENTUM * old.drift + (1 - _MOMENTUM) * gradient
    # A resumed model has no memory of the gradient's size, whatever its count.
    memory = xp.where(old.power > 0, xp.full_like(gradient, 1 - 1 / min(count, 20)), 0.0)
    power = memory * old.power + (1 - memory) * gradient**2
    noise = xp.sqrt(power)
    # Steps shrink with the residual, and the floor keeps faint cells from wandering.
    stride = _STRIDE * _residual_share(batch, error) / (1 + count / _DECAY) ** 0.5
    stride *= min(1.0, len(batch.data) / _STEADY_BATCH) ** 0.5
    logs = old.logs - stride * drift / (noise + _FLOOR * xp.mean(noise) + 1e-37)
    mean_logs = old.mean_logs + (logs - old.mean_logs) * (8 / (count + 7))
    return Online(logs, mean_logs, drift, power, count), search.point, error


def through(state: Online, problem: Problem, batch_size: int) -> tuple[Online, np.ndarray]:
    """Learn from all of a problem's rows in order, and return their weights too."""
    state, weights = moved(state, problem.setup.model), []
    for rows in np.array_split(problem.all_rows, -(-len(problem.data) // batch_size)):
        state, found, _ = advance(state, problem.subset(rows))
        weights.append(found)
    return state, np.concatenate(weights)


def _residual_share(batch: Problem, error: float) -> float:
    """Return roughly by what factor a typical cell is wrong."""
    loss, rows = batch.setup.loss, batch.data[:]
    share = 2 * max(error, 0.0) / (loss.scale * float((rows**loss.power).sum(axis=1).mean()))
    return min(1.0, 2 * share**0.5)


class Batches:
    """One run through shuffled mini-batches of a fixed set of data.

    Its error is an estimate for the whole set from recent batches, and its weights are those of
    the last batch. It runs to the end of its budget, since noise hides when it has converged.
    """

    def __init__(self, problem: Problem, batch_size: int, seed: list[int]) -> None:
        self.problem, self._seed = problem, seed
        self._per_epoch = -(-len(problem.data) // batch_size)
        self._epoch, self._batches = -1, [problem.all_rows]
        self.errors: list[float] = []
        self._online: Any = None
        self._weights = np.empty(0)

    def begin(self, start: Start) -> None:
        """Set the first atoms."""
        self._online = begin(placed(start.atoms, self.problem.setup.model))

    def state(self) -> dict[str, Array]:
        """Return all that `restore` needs to go on as if nothing had happened."""
        return self._online._asdict() | {"errors": np.array(self.errors), "weights": self._weights}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from a saved `state`."""
        self.errors, self._weights = state["errors"].tolist(), state["weights"]
        self._online = moved(
            Online(*(state[name] for name in Online._fields)), self.problem.setup.model
        )

    def step(self) -> None:
        """Learn from the next batch."""
        epoch, index = divmod(len(self.errors), self._per_epoch)
        if epoch != self._epoch:
            order = np.random.default_rng([*self._seed, epoch]).permutation(len(self.problem.data))
            self._epoch, self._batches = epoch, np.array_split(order, self._per_epoch)
        batch = self.problem.subset(np.sort(self._batches[index]))
        self._online, self._weights, error = advance(self._online, batch)
        earlier = self.errors[-1] if self.errors else 0.0
        share = 4 / (len(self.errors) + 4)
        self.errors.append(earlier + share * (error * len(self.problem.data) - earlier))

    def default_budget(self) -> int:
        """Return a number of batches: five passes, but a huge set needs no more than a large."""
        return int(np.clip(5 * self._per_epoch, 300, 2000))

    def snapshot(self) -> Snapshot:
        """Return the model so far."""
        atoms = atoms_of(self._online.mean_logs, self.problem.data.unit)[0]
        atoms = namespace(atoms).reshape(atoms, (-1, *self.problem.data.shape))
        return Snapshot(len(self.errors), self.errors[-1], atoms, placed(self._weights, atoms))

    def convergence(self) -> Convergence:
        """Report the share of the error that the last quarter of the run removed."""
        earlier = self.errors[3 * (len(self.errors) - 1) // 4]
        return Convergence(
            False, len(self.errors), 1 - self.errors[-1] / earlier if earlier else 0.0
        )
