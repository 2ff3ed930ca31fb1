"""Learn atoms from one mini-batch after another, in memory that does not depend on their number.

Each step finds a batch's weights roughly, then moves the logs of the atoms by the gradient over its
usual size, as Adam does (Kingma and Ba 2015). The best atoms lie far out along a shallow valley,
where the slope is much weaker than a batch's noise, so a long mean of the gradient is added several
times over. The model is a running mean of the logs, which averages the noise away.
"""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from remblai._core.arrays import Array, namespace
from remblai.learn import _encode
from remblai.learn._devices import host, placed
from remblai.learn._histograms import Histograms
from remblai.learn._newton import SimplexSearch
from remblai.learn._problem import Problem
from remblai.learn._simplex import atoms_from_logs
from remblai.learn._start import Start
from remblai.learn._training import Snapshot
from remblai.results import Convergence

WEIGHT_EVALUATIONS = 4
"""With fewer, the weights' error biases the gradient of the atoms."""
_STRIDE, _DECAY = 0.3, 200
"""The step of a log for a usual gradient, and the batches after which steps begin to shorten."""
_STEADY_BATCH = 16
"""Smaller batches take shorter steps, or their noise would raise the residual, and so the step."""
_MEMORY, _TRUST = 50, 5.0
"""The batches in the long mean of the gradient, and its weight beside the latest one."""
_FLOOR = 0.01


class Online(NamedTuple):
    """The optimiser between two batches."""

    logs: Array
    mean_logs: Array
    trend: Array
    """The running mean of the gradient."""
    power: Array
    """The running mean of its square."""
    n_steps: int


def begin(atoms: Array, n_steps: int = 0) -> Online:
    """Start from these atoms, with steps as cautious as after `n_steps`."""
    xp = namespace(atoms)
    return Online(xp.log(atoms), xp.log(atoms), xp.zeros_like(atoms), xp.zeros_like(atoms), n_steps)


def advance(old: Online, batch: Problem) -> tuple[Online, np.ndarray, float]:
    """Learn from a batch. Return the new state, and the batch's weights and mean loss."""
    xp, (atoms, to_logs) = namespace(old.logs), atoms_from_logs(old.logs, batch.data.unit)
    search, gradient = _rough_weights(batch, atoms)
    error, count = float(search.value.mean()), old.n_steps + 1

    gradient = to_logs(gradient) / len(batch.data)
    trend = old.trend + (gradient - old.trend) / _MEMORY
    # A resumed model has no memory of the gradient's size, whatever its count.
    share = xp.where(old.power > 0, xp.full_like(gradient, 1 / min(count, _MEMORY)), 1.0)
    power = old.power + share * (gradient**2 - old.power)
    noise = xp.sqrt(power)
    # Steps shrink with the residual, and the floor keeps faint cells from wandering.
    stride = _STRIDE * _residual_share(batch, error) / (1 + count / _DECAY) ** 0.5
    stride *= min(1.0, len(batch.data) / _STEADY_BATCH) ** 0.5
    step = stride * (gradient + _TRUST * trend) / (noise + _FLOOR * xp.mean(noise) + 1e-37)
    mean_logs = old.mean_logs + (old.logs - step - old.mean_logs) * (8 / (count + 7))
    return Online(old.logs - step, mean_logs, trend, power, count), search.point, error


def _rough_weights(batch: Problem, atoms: Array) -> tuple[SimplexSearch, Array]:
    """Return a short search for the weights, and the gradient of the atoms at its last trial."""
    search = SimplexSearch(*_encode.first_guess(batch, atoms))
    potentials, finish = batch.setup.mixer.prepare(atoms)
    for _ in range(WEIGHT_EVALUATIONS):
        weights = placed(search.trial, atoms)
        found = batch.setup.mixer.sweep(potentials, atoms, weights, batch.judge())
        search.tell(batch.all_rows, host(found.losses), host(found.weights))
    return search, finish(found).atoms


def _residual_share(batch: Problem, error: float) -> float:
    """Return roughly by what factor a typical cell is wrong."""
    loss, rows = batch.setup.loss, batch.data[:]
    share = 2 * max(error, 0.0) / (loss.scale * float((rows**loss.power).sum(axis=1).mean()))
    return min(1.0, 2 * share**0.5)


def _shuffled(
    data: Histograms, per_epoch: int, seed: list[int], n_done: int
) -> Iterator[tuple[np.ndarray, Histograms]]:
    """Yield the rows and the data of each batch after the first `n_done`, pass after pass."""
    for epoch in itertools.count(n_done // per_epoch):
        order = np.random.default_rng([*seed, epoch]).permutation(len(data))
        left = np.array_split(order, per_epoch)[max(0, n_done - epoch * per_epoch) :]
        batches = [np.sort(rows) for rows in left]
        yield from zip(batches, data.subsets(batches), strict=True)


class Batches:
    """One run through shuffled mini-batches of a fixed set of data.

    Its error is an estimate for the whole set from recent batches, and its `weights` are those of
    the last batch's `rows`. It runs to the end of its budget, as noise hides when it has converged.
    """

    online: Online

    def __init__(self, problem: Problem, n_atoms: int, batch_size: int, seed: list[int]) -> None:
        self.problem, self._seed = problem, seed
        self._per_epoch = -(-len(problem.data) // batch_size)
        self._setup = problem.setup.roughened(min(batch_size, len(problem.data)), n_atoms)
        self._batches = _shuffled(problem.data, self._per_epoch, seed, 0)
        self.errors: list[float] = []
        self.rows, self.weights = np.empty(0, int), np.empty((0, n_atoms))

    def begin(self, start: Start) -> None:
        """Set the first atoms."""
        self.go_on(begin(start.atoms))

    def go_on(self, online: Online) -> None:
        """Take up an optimiser, wherever its arrays are."""
        arrays = (placed(part, self.problem.setup.model) for part in online[:-1])
        self.online = Online._make([*arrays, int(online.n_steps)])

    def state(self) -> dict[str, Array]:
        """Return all that `restore` needs to go on as if nothing had happened."""
        return self.online._asdict() | {"errors": np.array(self.errors), "weights": self.weights}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from a saved `state`."""
        self.errors, self.weights = state["errors"].tolist(), state["weights"]
        self._batches = _shuffled(self.problem.data, self._per_epoch, self._seed, len(self.errors))
        self.go_on(Online._make(state[name] for name in Online._fields))

    def step(self) -> None:
        """Learn from the next batch."""
        self.rows, data = next(self._batches)
        self.online, self.weights, error = advance(self.online, Problem(data, self._setup))
        earlier = self.errors[-1] if self.errors else 0.0
        share = 4 / (len(self.errors) + 4)
        self.errors.append(earlier + share * (error * len(self.problem.data) - earlier))

    def default_budget(self) -> int:
        """Return a number of batches: five passes, but a huge set needs no more than a large."""
        return int(np.clip(5 * self._per_epoch, 300, 2000))

    def snapshot(self) -> Snapshot:
        """Return the model so far."""
        atoms = atoms_from_logs(self.online.mean_logs, self.problem.data.unit)[0]
        atoms = namespace(atoms).reshape(atoms, (-1, *self.problem.data.shape))
        return Snapshot(len(self.errors), self.errors[-1], atoms, placed(self.weights, atoms))

    def convergence(self) -> Convergence:
        """Report the share of the error that the last quarter of the run removed."""
        earlier = self.errors[3 * (len(self.errors) - 1) // 4]
        return Convergence(
            False, len(self.errors), 1 - self.errors[-1] / earlier if earlier else 0.0
        )
