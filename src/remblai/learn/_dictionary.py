"""Wasserstein dictionary learning (Schmitz et al. 2018) as a scikit-learn transformer."""

import numbers
import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from remblai._core import checks
from remblai._core.errors import InputError
from remblai._core.threads import serial_blas
from remblai.entropic._kernels import make_kernel
from remblai.entropic._loop import checked_recipe
from remblai.learn import _model_file, _sketch
from remblai.learn._encode import encode
from remblai.learn._fit import Descent, Snapshot, default_budget
from remblai.learn._histograms import Histograms
from remblai.learn._losses import make_loss
from remblai.learn._mixer import Mixer
from remblai.learn._problem import Problem
from remblai.learn._start import choose_start, sample_rows
from remblai.learn._validation import estimator_data, given_start
from remblai.results import Convergence
from remblai.spaces.grid import Grid
from remblai.spaces.resolve import histogram_space


class WassersteinDictionary(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Explain histograms as Wasserstein barycenters of a few learned atoms.

    Data are shaped (n, *grid), or flat (n, N). Each datum is scaled to unit mass.

    Parameters
    ----------
    n_components
        The number of atoms.
    space
        By default a grid of unit cells, in the shape of a datum.
    blur, n_steps
        The length over which transport is smoothed, and the depth of the barycenter loop. By
        default both follow from how wide the data are and how far their mass moves.
    loss
        "quadratic" (½ Σ squared differences), "l1" or "kl".
    debias, momentum
        Whether to remove the blur's widening, and the loop's heavy ball, in (−1, 0].
    max_iter
        The most evaluations of loss and gradient in one run: by default 150, or up to 600 if they
        are cheap.
    tol
        Stop once 25 evaluations remove less than this share of the error.
    n_init, random_state
        The number of runs, of which the best is kept, and the seed of all but the first.
    callback
        Called with a `Snapshot` after each evaluation. Returning True ends the run.

    Attributes
    ----------
    components_, weights_
        The atoms, shaped (n_components, *grid), and the weights of the training data.
    reconstruction_err_
        The loss of ``inverse_transform(transform(X))``, summed over the training data.
    space_, blur_, n_steps_
        The settings in force, which are part of the model.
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

    components_: np.ndarray
    weights_: np.ndarray
    reconstruction_err_: float
    space_: Any
    blur_: float
    n_steps_: int
    convergence_: Convergence

    def __init__(
        self,
        n_components: int = 2,
        *,
        space: Grid | None = None,
        blur: float | None = None,
        n_steps: int | None = None,
        loss: str = "quadratic",
        debias: bool = True,
        momentum: float = -0.5,
        max_iter: int | None = None,
        tol: float = 1e-3,
        n_init: int = 1,
        random_state: Any = 0,
        callback: Callable[[Snapshot], object] | None = None,
    ) -> None:
        self.n_components = n_components
        self.space = space
        self.blur = blur
        self.n_steps = n_steps
        self.loss = loss
        self.debias = debias
        self.momentum = momentum
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.random_state = random_state
        self.callback = callback

    def fit(self, X: Any, y: Any = None, atoms: Any = None, weights: Any = None) -> Self:
        """Learn the atoms, from the given `atoms` and `weights` if any. `y` is ignored."""
        # A refused or interrupted fit must leave an earlier model whole.
        draft = type(self)(**self.get_params())._fit(X, atoms, weights)
        self.__dict__.update(draft.__dict__)
        return self

    def _fit(self, X: Any, atoms: Any, weights: Any) -> Self:
        data = estimator_data(self, X, reset=True)
        if not isinstance(self.tol, numbers.Real) or not 0 <= float(self.tol) < 1:
            raise InputError(f"tol must be a number from 0 to 1, not {self.tol!r}")
        n_atoms = checks.whole_number(self.n_components, "n_components")
        n_runs = checks.whole_number(self.n_init, "n_init")
        self.space_ = histogram_space(self.space, data.shape, "each datum")
        atoms, weights = given_start(atoms, weights, data, self.space_, n_atoms)
        rng = np.random.default_rng(self.random_state)
        with serial_blas():
            quantiles = _sketch.Quantiles(self.space_.points)
            natural = _sketch.natural_blur(quantiles(data[sample_rows(data, n_atoms)]))
            self.blur_, depth = _sketch.default_scales(self.space_, natural, self.blur)
            self.n_steps_ = depth if self.n_steps is None else self.n_steps
            problem = self._problem(data, quantiles)
            starts = (
                choose_start(
                    problem, n_atoms, *((None, None, rng) if run else (atoms, weights, None))
                )
                for run in range(n_runs)
            )
            best = min(
                (self._descend(problem, *start) for start in starts), key=lambda run: run.errors[-1]
            )
            self.convergence_, self.n_iter_ = best.convergence(self.tol), len(best.errors)
            self.components_ = best.snapshot().atoms.astype(data.dtype)
            self.weights_, self.reconstruction_err_ = self._encode(problem)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, atoms: Any = None, weights: Any = None
    ) -> np.ndarray:
        """Learn the atoms, and return what `transform` would."""
        return self.fit(X, y, atoms, weights).weights_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Return each datum's weights, shaped (n, n_components)."""
        return self._explain(X)[0]

    def score(self, X: Any, y: Any = None) -> float:
        """Return minus the mean loss of the data's reconstructions, so that higher is better."""
        weights, error = self._explain(X)
        return -error / len(weights)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the barycenter for each row of weights, of unit mass and in the fitted shape."""
        check_is_fitted(self)
        weights = checks.mixture_weights(X, len(self.components_))
        masses = self._mixer().render(self._atoms(), np.atleast_2d(weights))
        shape = *weights.shape[:-1], *self.components_.shape[1:]
        return masses.reshape(shape).astype(self.components_.dtype, copy=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to an ``.npz`` file, whole or not at all. `learn.load` reads it."""
        check_is_fitted(self)
        _model_file.write(self, path)

    def _descend(self, problem: Problem, atoms: np.ndarray, weights: np.ndarray) -> Descent:
        budget = default_budget(problem, len(atoms)) if self.max_iter is None else self.max_iter
        descent = Descent(problem, atoms, weights)
        descent.run(checks.whole_number(budget, "max_iter"), self.tol, self.callback)
        return descent

    def _explain(self, X: Any) -> tuple[np.ndarray, float]:
        check_is_fitted(self)
        data = estimator_data(self, X, reset=False)
        histogram_space(self.space_, data.shape, "each datum")
        with serial_blas():
            return self._encode(self._problem(data, _sketch.Quantiles(self.space_.points)))

    def _encode(self, problem: Problem) -> tuple[np.ndarray, float]:
        codes, n_atoms = encode(problem, self._atoms()), len(self.components_)
        weights = np.full((problem.data.n_given, n_atoms), 1 / n_atoms, problem.data.dtype)
        weights[problem.data.kept] = codes.weights
        return weights, float(codes.losses.sum())

    def _atoms(self) -> np.ndarray:
        return self.components_.reshape(len(self.components_), -1).astype(np.float64)

    def _mixer(self) -> Mixer:
        kernel = make_kernel(self.space_, self.blur_, np.empty(0))
        return Mixer(kernel, checked_recipe(self.n_steps_, self.debias, self.momentum))

    def _problem(self, data: Histograms, quantiles: _sketch.Quantiles) -> Problem:
        return Problem(data, make_loss(self.loss), self._mixer(), (_sketch.cells, quantiles))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def load(path: str | os.PathLike[str]) -> WassersteinDictionary:
    """Read a model that `WassersteinDictionary.save` wrote."""
    return _model_file.read(WassersteinDictionary, path)
