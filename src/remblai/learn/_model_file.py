"""The file of a learned dictionary. Its layout is documented in docs/learning.md."""

import dataclasses
import numbers
import os
from typing import Any

import numpy as np

from remblai._core import archive, checks
from remblai.entropic._loop import checked_recipe
from remblai.learn._losses import make_loss
from remblai.results import Convergence
from remblai.spaces.grid import Grid
from remblai.spaces.resolve import histogram_space

KIND = "Wasserstein dictionary"
VERSION = 1


def write(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a fitted estimator, without its callback or a random generator."""
    parameters = model.get_params() | {"space": model.space is not None, "callback": None}
    if not isinstance(model.random_state, numbers.Integral):
        parameters["random_state"] = None
    header = {
        "parameters": parameters,
        "space": dataclasses.asdict(model.space_),
        "blur": model.blur_,
        "n_steps": model.n_steps_,
        "error": model.reconstruction_err_,
        "convergence": dataclasses.asdict(model.convergence_),
        "feature_names": getattr(model, "feature_names_in_", None),
    }
    archive.write(
        path, KIND, VERSION, header, {"atoms": model.components_, "weights": model.weights_}
    )


def read(estimator: type, path: str | os.PathLike[str]) -> Any:
    """Return a fitted `estimator`, with all that it will use checked."""
    with archive.read(path, KIND, VERSION) as (header, arrays):
        model = estimator(**header["parameters"])
        model.components_ = checks.mass_stack(arrays["atoms"], "atoms")
        if model.components_.min() == 0:
            raise ValueError("an atom has an empty cell")
        model.weights_ = checks.mass_stack(arrays["weights"], "weights")
        checks.mixture_weights(model.weights_, len(model.components_))
        model.space_ = histogram_space(
            Grid(**header["space"]), model.components_.shape[1:], "an atom"
        )
        model.space = model.space_ if model.space else None
        model.blur_ = checks.positive(header["blur"], "blur")
        model.n_steps_ = checked_recipe(header["n_steps"], model.debias, model.momentum).n_steps
        make_loss(model.loss)
        model.reconstruction_err_ = float(header["error"])
        model.convergence_ = Convergence(**header["convergence"])
        model.n_iter_, model.n_features_in_ = model.convergence_.iterations, model.space_.size
        if header["feature_names"] is not None:
            model.feature_names_in_ = np.array(header["feature_names"], dtype=object)
    return model
