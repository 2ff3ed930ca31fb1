"""Input checks that satisfy both scikit-learn's conventions and ours."""

import math
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from remblai._core import checks
from remblai._core.errors import InputError
from remblai.learn._histograms import Histograms
from remblai.spaces.grid import Grid
from remblai.spaces.resolve import histogram_space


def estimator_data(estimator: Any, X: Any, reset: bool) -> Histograms:
    """Check an estimator's data, and record or compare its number of features.

    scikit-learn requires a transformer to take the all-zero rows of a plain table, so those are
    left out of a fit and get equal weights. An all-zero image is an error.
    """
    if isinstance(X, list | tuple | np.ma.MaskedArray):
        X = checks.real_array(X, "X")
    images = isinstance(X, np.ndarray) and X.ndim > 2
    try:
        # Only a stand-in for images is passed, as flattening them could copy them.
        table = np.broadcast_to(0.0, (len(X), math.prod(X.shape[1:]))) if images else X
        table = validate_data(estimator, table, reset=reset, ensure_all_finite=False)
        data = Histograms(
            X if images else table, "X", skip_empty=not images and estimator.space is None
        )
    except ValueError as fault:
        known_words = "Negative values in data: " if "negative value" in str(fault) else ""
        raise InputError(f"{known_words}{fault}") from None
    if not len(data) and reset:
        raise InputError("X is all zero; it needs some positive mass")
    return data


def given_start(
    atoms: Any, weights: Any, data: Histograms, space: Grid, n_atoms: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Check the starting atoms and weights that a user gave, and return them as unit rows."""
    if atoms is not None:
        atoms = Histograms(atoms, "atoms")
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
