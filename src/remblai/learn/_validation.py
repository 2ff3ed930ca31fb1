"""Input checks that satisfy both scikit-learn's conventions and ours."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from remblai._core import checks
from remblai._core.arrays import is_foreign
from remblai._core.errors import InputError
from remblai.learn._histograms import Histograms, is_lazy
from remblai.spaces.resolve import histogram_space

_MOST_ATOMS, _MOST_VALUES = 2**10, 2**26


def is_from_files(X: Any) -> bool:
    """Tell whether `X` is what `io.read_stack` returns."""
    return all(hasattr(type(X), name) for name in ("ink", "affine"))


def estimator_data(
    estimator: Any, X: Any, reset: bool, load: Callable[..., Histograms], space: Any
) -> Histograms:
    """Check an estimator's data, record or compare its number of features, and `load` it.

    scikit-learn requires a transformer to take the all-zero rows of a plain table, so those are
    left out of a fit and get equal weights. An all-zero image, or row on a `space`, is an error.
    """
    X = X.masses if is_from_files(X) else X
    if isinstance(X, list | tuple):
        X = checks.real_array(X, "X")
    special = is_foreign(X) or is_lazy(X) or isinstance(X, np.ma.MaskedArray | np.memmap)
    images = (special or isinstance(X, np.ndarray)) and len(X.shape) > 2
    as_is = images or (special and len(X.shape) == 2)
    try:
        # Only a stand-in for these is passed, as the check would copy or convert them.
        table = np.broadcast_to(0.0, (X.shape[0], math.prod(X.shape[1:]))) if as_is else X
        table = validate_data(estimator, table, reset=reset, ensure_all_finite=False)
        data = load(X if as_is else table, skip_empty=not images and space is None)
    except ValueError as fault:
        known_words = "Negative values in data: " if "negative value" in str(fault) else ""
        raise InputError(f"{known_words}{fault}") from None
    if not len(data) and reset:
        raise InputError("X is all zero; it needs some positive mass")
    return data


def check_settings(model: Any) -> None:
    """Refuse those of a dictionary's parameters that are wrong whatever the data."""
    if not isinstance(model.tol, numbers.Real) or not 0 <= float(model.tol) < 1:
        raise InputError(f"tol must be a number from 0 to 1, not {model.tol!r}")
    optional = "max_iter", "batch_size", "warm_steps"
    given = [name for name in optional if getattr(model, name) is not None]
    for name in ("n_components", "n_init", *given):
        checks.whole_number(getattr(model, name), name)
    if sum(way is not None for way in (model.batch_size, model.warm_steps, model.scheduler)) > 1:
        raise InputError("give at most one of batch_size, warm_steps and scheduler")
    if not (model.callback is None or callable(model.callback)):
        raise InputError(f"callback must be a function of a Snapshot, not {model.callback!r}")
    try:
        np.random.default_rng(model.random_state)
    except (TypeError, ValueError):
        raise InputError(
            "random_state must be a whole number from 0, a generator or None, "
            f"not {model.random_state!r}"
        ) from None


def check_size(n_atoms: int, n_cells: int) -> None:
    """Refuse a dictionary that no machine could learn."""
    if n_atoms > _MOST_ATOMS or n_atoms * n_cells > _MOST_VALUES:
        raise InputError(
            f"{n_atoms:,} atoms of {n_cells:,} cells are over the limit of {_MOST_ATOMS:,} atoms "
            f"and {_MOST_VALUES:,} values in all; use fewer atoms, or downsample the data"
        )


def given_start(
    atoms: Any, weights: Any, data: Histograms, space: Any, n_atoms: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Check the starting atoms and weights that a user gave, and return them as flat rows."""
    if atoms is not None:
        atoms = Histograms(atoms, "atoms", unit=data.unit)
        histogram_space(space, atoms.shape, "each atom")
        if len(atoms) != n_atoms:
            raise InputError(f"atoms holds {len(atoms)} histograms but n_components is {n_atoms}")
        atoms = atoms[:]
    if weights is not None:
        weights = checks.mixture_weights(weights, n_atoms)
        if weights.shape[:-1] != (data.n_given,):
            raise InputError(
                f"weights has shape {weights.shape}; give a row for each of the {data.n_given} data"
            )
        weights = weights[data.kept]
    return atoms, weights
