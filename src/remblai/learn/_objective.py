"""The objective of Wasserstein dictionary learning (Schmitz et al. 2018), with its gradients."""

from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.arrays import like
from remblai._core.errors import InputError
from remblai.entropic._kernels import make_kernel
from remblai.entropic._loop import checked_recipe
from remblai.learn._histograms import Histograms
from remblai.learn._losses import make_loss
from remblai.learn._mixer import Mixer
from remblai.spaces.grid import Grid
from remblai.spaces.resolve import histogram_space


def objective(
    data: Any,
    atoms: Any,
    weights: Any,
    *,
    space: Grid | None = None,
    blur: float | None = None,
    n_steps: int = 30,
    debias: bool = True,
    momentum: float = 0.0,
    loss: str = "quadratic",
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return how badly barycenters of the atoms explain the data, and the exact gradients.

    Each barycenter is what `n_steps` of the loop give from the textbook start, converged or not.

    Parameters
    ----------
    data, atoms
        Histograms, shaped (n, *grid) and (k, *grid). Atoms may have empty cells.
    weights
        One row of k weights for each datum.
    space
        By default a grid of unit cells.
    blur
        A length: γ = 2·blur². By default one cell.
    debias
        Remove the widening that the blur causes.
    momentum
        The heavy ball τ, in (−1, 0].
    loss
        "quadratic" (½ Σ squared differences), "l1" or "kl".

    Returns
    -------
    loss, d_atoms, d_weights
        Every datum, atom and row of weights is first scaled to sum to one. The gradients hold
        those scale factors fixed, so they are exact for any change that keeps the sums.

    Examples
    --------
    >>> from remblai import learn
    >>> loss, d_atoms, d_weights = learn.objective([[0, 1, 0]], [[1, 0, 0], [0, 0, 1]], [[3, 1]])
    >>> bool(d_weights[0, 1] < d_weights[0, 0])  # Move towards the second atom.
    True
    """
    histograms, given_atoms = Histograms(data, "data"), checks.mass_stack(atoms, "atoms")
    space = histogram_space(space, histograms.shape, "each datum")
    histogram_space(space, given_atoms.shape[1:], "each atom")
    given_weights = checks.mass_stack(weights, "weights")
    if given_weights.shape != (len(histograms), len(given_atoms)):
        raise InputError(
            f"weights has shape {given_weights.shape}; give a row for each of the "
            f"{len(histograms)} data and a column for each of the {len(given_atoms)} atoms"
        )
    flat = given_atoms.reshape(len(given_atoms), -1).astype(
        np.result_type(given_atoms, histograms.dtype)
    )
    shares, compare = like(given_weights, flat), make_loss(loss).compare
    kernel = make_kernel(space, max(space.spacing) if blur is None else blur, flat)
    mixer = Mixer(kernel, checked_recipe(n_steps, debias, momentum), faithful=False)
    gradients = mixer.differentiate(
        checks.unit_rows(flat),
        checks.unit_rows(shares),
        lambda rows, masses: compare(masses, like(histograms[rows], masses)),
    )
    d_atoms = gradients.atoms / flat.sum(axis=1, keepdims=True)
    d_weights = gradients.weights / shares.sum(axis=1, keepdims=True)
    return (
        float(gradients.losses.sum(dtype=np.float64)),
        d_atoms.reshape(given_atoms.shape),
        d_weights,
    )
