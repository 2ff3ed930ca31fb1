"""Runs from several starts, which can be put down after any iteration and taken up again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from remblai._core.arrays import Array
from remblai._core.progress import progress
from remblai.learn._start import Start
from remblai.results import Convergence, Result


@dataclass(frozen=True, repr=False, eq=False)
class Snapshot(Result):
    """The best model so far, as a fit's `callback` sees it after each iteration."""

    iteration: int
    error: float
    atoms: Array
    weights: Array


class Run(Protocol):
    """An optimiser of atoms: `_fit.Descent` or `_online.Batches`."""

    errors: list[float]

    def begin(self, start: Start) -> None: ...
    def step(self) -> None: ...
    def state(self) -> dict[str, Array]: ...
    def restore(self, state: Mapping[str, np.ndarray]) -> None: ...
    def default_budget(self) -> int: ...
    def snapshot(self) -> Snapshot: ...
    def convergence(self) -> Convergence: ...


class Stage(NamedTuple):
    """Where a fit stands. Nothing in it is changed later, so it is safe to save at any moment."""

    best: Snapshot
    convergence: Convergence
    """That of the run which gave `best`."""
    best_run: int
    run: int
    state: Mapping[str, Any]


class Schedule(NamedTuple):
    """How many runs to make, how long each may be, and how to make and start each."""

    n_runs: int
    max_iter: int | None
    make_run: Callable[[int], Run]
    make_start: Callable[[int], Start]


def train(
    schedule: Schedule, stage: Stage | None, callback: Callable[[Snapshot], object] | None
) -> Iterator[Stage]:
    """Yield the stage after each iteration, going on from `stage` if there is one."""
    for index in range(stage.run if stage else 0, schedule.n_runs):
        run = schedule.make_run(index)
        if stage and stage.run == index:
            run.restore(stage.state)
        else:
            run.begin(schedule.make_start(index))
        with progress("Learning atoms", 1.0) as report:
            while len(run.errors) < (budget := schedule.max_iter or run.default_budget()):
                if run.errors and run.convergence().converged:
                    break
                run.step()
                latest = run.snapshot()
                if stage is None or stage.best_run == index or latest.error < stage.best.error:
                    stage = Stage(latest, run.convergence(), index, index, run.state())
                else:
                    stage = stage._replace(run=index, state=run.state())
                yield stage
                report.update(latest.iteration / budget, f"error {latest.error:.4g}")
                # A callback that only logs may return anything, such as a count of bytes written.
                verdict = callback(latest) if callback else None
                if verdict is True or verdict is np.True_:
                    break
