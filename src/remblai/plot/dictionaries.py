"""The figure of a learned dictionary."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from remblai._core import checks
from remblai._core.errors import InputError
from remblai.plot import panels

_EXAMPLES = 6
_MOST_ATOMS = 24
_MOST_CURVES = 6


def dictionary(
    model: Any, data: Any, *, weights: Any = None, wavelengths: Any = None, unit: str = ""
) -> Figure:
    """Draw a dictionary's atoms and weights, and a few data with reconstructions and residuals.

    Parameters
    ----------
    model
        A fitted `learn.WassersteinDictionary`.
    data, weights
        Histograms and their weights, by default the model's weights for its training data.
    wavelengths, unit
        One for each datum, to plot the weights against.
    """
    atoms = np.asarray(model.components_)
    data = checks.mass_stack(data, "data")
    weights = np.asarray(model.weights_ if weights is None else weights)
    if len(weights) != len(data):
        raise InputError(
            f"there are {len(data)} data but {len(weights)} rows of weights; "
            "for data that the model was not fitted to, pass weights=model.transform(data)"
        )
    positions = np.arange(len(data)) if wavelengths is None else np.asarray(wavelengths)
    order = np.argsort(positions, kind="stable")
    shown = order[np.linspace(0, len(data) - 1, min(len(data), _EXAMPLES)).round().astype(int)]
    observed = checks.unit_rows(data[shown].reshape(len(shown), -1)).reshape(-1, *atoms.shape[1:])
    rebuilt = np.reshape(model.inverse_transform(weights[shown]), observed.shape)

    figure = Figure(figsize=(12, 9), dpi=110, layout="constrained")
    layout = figure.add_gridspec(2, 2, height_ratios=(1, 1.8))
    left, right, bottom = map(figure.add_subfigure, (layout[0, 0], layout[0, 1], layout[1, :]))
    _draw_atoms(left, atoms)
    label = "datum" if wavelengths is None else f"wavelength ({unit})" if unit else "wavelength"
    _draw_weights(right.subplots(), weights[order], positions[order], label)
    titles = [f"#{i}" if wavelengths is None else f"{positions[i]:g} {unit}" for i in shown]
    _draw_examples(bottom, observed, rebuilt, titles)
    return figure


def _draw_atoms(figure: SubFigure, atoms: np.ndarray) -> None:
    shown = atoms[:_MOST_ATOMS]
    n_rows = math.ceil(math.sqrt(len(shown) / 3))
    scale = panels.mass_scale(shown)
    for index, atom in enumerate(shown):
        axes = figure.add_subplot(n_rows, math.ceil(len(shown) / n_rows), index + 1)
        panels.draw(axes, atom, scale, f"C{index}")
        axes.set_title(f"atom {index}", fontsize="medium")
    if len(shown) < len(atoms):
        figure.suptitle(f"the first {len(shown)} of {len(atoms)} atoms")


def _draw_weights(axes: Axes, weights: np.ndarray, positions: np.ndarray, label: str) -> None:
    n_data, n_atoms = weights.shape
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=label == "datum"))
    if n_atoms > _MOST_CURVES:
        mesh = axes.pcolormesh(positions, np.arange(n_atoms), weights.T, shading="nearest", vmin=0)
        axes.figure.colorbar(mesh, label="weight")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel=label, ylabel="atom")
        return
    for index, curve in enumerate(weights.T):
        axes.plot(positions, curve, ".-" if n_data <= 100 else ".", label=f"atom {index}")
    axes.set(xlabel=label, ylabel="weight", ylim=(-0.03, 1.03))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _draw_examples(
    figure: SubFigure, observed: np.ndarray, rebuilt: np.ndarray, titles: list[str]
) -> None:
    masses = panels.mass_scale(np.stack([observed, rebuilt]))
    residuals = observed - rebuilt
    rows = [
        ("data", observed, masses),
        ("reconstruction", rebuilt, masses),
        ("residual", residuals, panels.signed_scale(residuals)),
    ]
    grid = figure.subplots(len(rows), len(titles), squeeze=False, sharey="row")
    for row, (name, stack, scale) in zip(grid, rows, strict=True):
        for axes, values in zip(row, stack, strict=True):
            panels.draw(axes, values, scale)
        row[0].set_ylabel(name)
        if observed.ndim > 2:
            figure.colorbar(row[0].images[0], ax=row, pad=0.01, shrink=0.9)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, fontsize="medium", parse_math=False)
