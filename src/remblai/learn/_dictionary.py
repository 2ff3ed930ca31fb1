"""Wasserstein dictionary learning (Schmitz et al. 2018) as a scikit-learn transformer."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from remblai import __version__
from remblai._core.arrays import Array
from remblai.learn import _model_file, _online
from remblai.learn._checkpoint import Checkpoint, digest
from remblai.learn._devices import homed, host
from remblai.learn._fit import Descent
from remblai.learn._partial import PartialFit
from remblai.learn._problem import Problem
from remblai.learn._start import Start, choose_start
from remblai.learn._training import Run, Schedule, Snapshot, Stage, train
from remblai.learn._transformer import with_empty_rows
from remblai.learn._validation import given_start
from remblai.spaces.resolve import Space


class WassersteinDictionary(PartialFit):
    """Explain histograms as Wasserstein barycenters of a few learned atoms.

    Data are shaped (n, *grid), or flat (n, N), and may be tensors, memory maps, lazily read arrays
    or what `io.read_stack` returns. Each datum is scaled to unit mass, unless there is a `reach`.

    Parameters
    ----------
    n_components
        The number of atoms.
    space
        Any space with a fixed support. By default a grid of unit cells, in the shape of a datum.
    blur, n_steps
        The length over which transport is smoothed, and the depth of the barycenter loop. By
        default both follow from how wide the data are and how far their mass moves.
    reach
        The length beyond which mass is made or destroyed rather than moved.
    loss
        "quadratic" (½ Σ squared differences), "l1", "kl" or "wasserstein".
    debias, momentum
        Whether to remove the blur's widening, and the loop's heavy ball, in (−1, 0].
    max_iter, tol
        The most iterations in one run, by default up to 600, and the share of the error that 25
        of them must remove for it to go on.
    batch_size
        Learn from mini-batches of this many data, one for each iteration.
    warm_steps
        Begin with loops of this depth, warm-started, for as long as they lower the error.
    n_init, random_state
        The number of runs, of which the best is kept, and the seed of starts and shuffles.
    callback
        Called with a `Snapshot` after each iteration. Returning True ends the run.
    checkpoint
        Where a fit is saved as it goes and resumed from: a path, True for the user's cache, or
        False.
    device, scheduler
        A PyTorch device to work on, by default the data's; or the address or `Client` of a Dask
        cluster.

    Attributes
    ----------
    components_, weights_
        The atoms, shaped (n_components, *grid), and the weights of the training data.
    reconstruction_err_
        The loss of ``inverse_transform(weights_)``, summed over the training data.
    space_, blur_, n_steps_
        The settings in force, which are part of the model.
    ink_, affine_
        How the data's files were read and placed, if they came from `io.read_stack`.
    convergence_, n_iter_
        How the best run ended. One that used up `max_iter` is not converged, but is valid.

    Examples
    --------
    >>> import numpy as np
    >>> from remblai import learn
    >>> pulses = np.exp(-((np.arange(21) - np.linspace(5, 15, 5)[:, None]) ** 2) / 4)
    >>> model = learn.WassersteinDictionary(2).fit(pulses)
    >>> model.inverse_transform(model.weights_).argmax(axis=1)[::2]
    array([ 5, 10, 15])
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        space: Space | None = None,
        blur: float | None = None,
        n_steps: int | None = None,
        reach: float | None = None,
        loss: str = "quadratic",
        debias: bool = True,
        momentum: float = -0.5,
        max_iter: int | None = None,
        tol: float = 1e-3,
        batch_size: int | None = None,
        warm_steps: int | None = None,
        n_init: int = 1,
        random_state: Any = 0,
        callback: Callable[[Snapshot], object] | None = None,
        checkpoint: str | os.PathLike[str] | bool = True,
        device: Any = None,
        scheduler: Any = None,
    ) -> None:
        self.n_components, self.space, self.loss = n_components, space, loss
        self.blur, self.n_steps, self.reach = blur, n_steps, reach
        self.debias, self.momentum = debias, momentum
        self.max_iter, self.tol = max_iter, tol
        self.batch_size, self.warm_steps = batch_size, warm_steps
        self.n_init, self.random_state, self.callback = n_init, random_state, callback
        self.checkpoint, self.device, self.scheduler = checkpoint, device, scheduler

    def fit(
        self, X: Any, y: Any = None, atoms: Any = None, weights: Any = None, mask: Any = None
    ) -> Self:
        """Learn the atoms, from the given `atoms` and `weights` if any. `y` is ignored.

        `mask` is True where a cell was observed. Ctrl-C leaves the best model so far.
        """
        local = bool(self.batch_size or self.warm_steps)
        with (
            self._drafted(type(self)(**self.get_params(deep=False))) as draft,
            draft._reading(X, mask, self.n_components, reset=True, local=local) as data,
        ):
            draft._settle_space(data, X)
            draft._settle_scales(data)
            draft._fit(draft._problem(data, X), X, atoms, weights)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, atoms: Any = None, weights: Any = None, mask: Any = None
    ) -> Array:
        """Learn the atoms, and return what `transform` would."""
        return self.fit(X, y, atoms, weights, mask).weights_ * 1

    def _fit(self, problem: Problem, X: Any, atoms: Any, weights: Any) -> None:
        given = given_start(atoms, weights, problem.data, self.space_, self.n_components)
        seed = self._seed()
        identity = _model_file.settings(self) | {
            "data": digest(problem.data.checksums, problem.data.shape),
            "space": digest(*_model_file.space_arrays(self.space_).values()),
            "start": digest(*given),
            "random_state": seed if self.n_init > 1 or self.batch_size else None,
            "version": __version__,
        }
        checkpoint = Checkpoint(self.checkpoint, identity, self.callback)
        adopt = partial(self._adopt, problem, X)
        stage = saved = checkpoint.load()
        try:
            for stage in train(self._schedule(problem, given, seed), saved, self.callback):
                checkpoint.keep(stage, adopt)
            assert stage is not None
            codes = adopt(stage)._encode(problem, X)
        finally:
            if stage is not None:
                checkpoint.keep(stage, adopt, last=True)
                adopt(stage)
        self.weights_, self.reconstruction_err_ = codes
        checkpoint.close()

    def _schedule(self, problem: Problem, given: Any, seed: int) -> Schedule:
        def make_run(index: int) -> Run:
            if self.batch_size:
                return _online.Batches(problem, self.n_components, self.batch_size, [seed, index])
            return Descent(problem, self.n_components, self.tol, self.warm_steps)

        def make_start(index: int) -> Start:
            choices = (
                (None, None, np.random.default_rng([seed, index])) if index else (*given, None)
            )
            return choose_start(problem, self.n_components, *choices)

        return Schedule(self.n_init, self.max_iter, make_run, make_start)

    def _adopt(self, problem: Problem, X: Any, stage: Stage) -> Self:
        """Become the best model of a stage, with the weights that its run had reached."""
        data, weights = problem.data, host(stage.best.weights)
        weights = with_empty_rows(weights, data) if len(weights) == len(data) else weights
        self.weights_, self.reconstruction_err_ = homed(weights, data.dtype, X), stage.best.error
        self.convergence_, self.n_iter_ = stage.convergence, stage.convergence.iterations
        self.components_ = homed(stage.best.atoms, data.dtype, X)
        return self


def load(path: str | os.PathLike[str]) -> WassersteinDictionary:
    """Read a model that `WassersteinDictionary.save` wrote, or the best one in a checkpoint."""
    return _model_file.read(WassersteinDictionary, path)
