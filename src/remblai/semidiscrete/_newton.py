"""Damped Newton on the potentials, after Kitagawa, Mérigot and Thibert.

The potentials w maximise the concave F(w) = Σ ∫ (|x − site|² − w) over each cell + Σ targets × w.
Its gradient is targets − masses, and the masses' Jacobian is the Laplacian of the cells' graph,
with the weights facet mass / (2 × distance between the sites).

Empty regions of the density cut that graph, or leave a cell with no mass to steer by. So the
Jacobian, and it alone, sees a uniform floor under the density. As in Levenberg and Marquardt's
method, the floor rises when steps overshoot, and vanishes with the error.

Masses here are shares of the domain's.
"""

from typing import NamedTuple

import numpy as np

from remblai._core.progress import progress
from remblai._numerics import multigrid
from remblai.semidiscrete._cells import sweep
from remblai.semidiscrete._cells.tree import POTENTIAL, REMAINDER
from remblai.semidiscrete._integrals.moments import MASS, RIM, SPREAD
from remblai.semidiscrete._tessellation import Diagram

_BLOCK = 32
_MOST_DAMPING = 4.0
_SHORTEST_STEP = 1e-10
_MOST_SHRINKAGE = 0.05
_SETTLED = 0.1  # Below this error, few cells gain a neighbour in a step.


class Solution(NamedTuple):
    """A diagram, and the largest relative error of its masses."""

    diagram: Diagram
    error: float
    iterations: int


def balance(diagram: Diagram, targets: np.ndarray, tol: float, max_iter: int) -> Solution:
    """Adjust the potentials of a diagram that has no empty cell, until the masses are `targets`."""
    damping = 2 * len(targets) ** (-1 / diagram.layout.region.ndim)
    length, bold, misfit = 1.0, True, np.inf
    with progress("Balancing cells") as bar:
        for iteration in range(max_iter + 1):
            error = float(np.abs(shares(diagram) / targets - 1).max())
            if error <= tol or iteration == max_iter:
                break
            bar.update(iteration, f"{len(targets):,} sites, mass error {error:.1e}")
            floor, longest = damping * min(error, 1), min(4 * length, 1)
            accuracy = min(0.03, 0.02 * max(error, tol / error)) if bold else 1e-9
            step = _newton_step(diagram, targets, floor, accuracy, bold)
            misfit = min(misfit, _misfit(diagram, targets))
            trial, length = _line_search(
                diagram, longest * step, targets, floor, misfit, error > _SETTLED
            )
            length *= longest
            if trial is None and not bold:
                break
            if length < longest:
                damping = min(damping * max(4, (longest / length) ** 0.5), _MOST_DAMPING)
            elif length == 1:
                damping /= 4
            diagram, length, bold = (trial, length, True) if trial else (diagram, 1.0, False)
    return Solution(diagram, error, iteration)


def floored(diagram: Diagram, layers: np.ndarray, floor: float) -> np.ndarray:
    """Return integrals of the density at unit mass, raised by `floor` times its mean."""
    volume, mass = diagram.layout.totals
    if floor == 0 or diagram.layout.region.raster is None:
        return layers[-1] * (1 / mass)
    return layers[-1] * (1 / mass) + layers[-2] * (floor / volume)


def shares(diagram: Diagram, floor: float = 0.0) -> np.ndarray:
    """Return the cells' masses."""
    return floored(diagram, diagram.moments[..., MASS], floor)


def cost(diagram: Diagram) -> float:
    """Return the sum of ∫ |x − site|² over each cell, at unit mass."""
    cells = diagram.moments[-1]
    offsets = cells[:, :3] - diagram.layout.points
    moved = np.einsum("i,ij,ij->", cells[:, MASS], offsets, offsets)
    return float(cells[:, SPREAD].sum() + moved) / diagram.layout.totals[1]


def _newton_step(
    diagram: Diagram, targets: np.ndarray, floor: float, accuracy: float, bold: bool
) -> np.ndarray:
    lack, sizes = targets - shares(diagram), np.maximum(shares(diagram, floor), 1e-30 * targets)
    if not diagram.layout.balls:
        lack -= sizes * (lack.sum() / sizes.sum())
    if bold:
        lack = _straightened(diagram, lack, sizes, targets)
    # The solver's norm hardly sees the smallest cells, which a small error would wipe out.
    contrast = (sizes.min() / sizes.max()) ** (1 - 1 / diagram.layout.region.ndim)
    return multigrid.solve(_jacobian(diagram, floor), lack, min(accuracy, 0.3 * contrast))


def _straightened(
    diagram: Diagram, lack: np.ndarray, sizes: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return the change of mass to ask of the linear model.

    A cell's width follows its potential linearly and its mass does not, so ask for the right
    width. Mass does move linearly between whole blocks of cells, so each block keeps its total.
    """
    ndim, count = diagram.layout.region.ndim, len(lack)
    growth = (targets / sizes) ** (1 / ndim)
    change = lack * ndim / (1 + growth if ndim == 2 else 1 + growth + growth**2)
    blocks = np.empty(count, np.intp)
    blocks[diagram.layout.order] = np.arange(count) * n_boxes(count, _BLOCK) // count
    return (
        change + sizes * (np.bincount(blocks, lack - change) / np.bincount(blocks, sizes))[blocks]
    )


def n_boxes(count: int, least_size: int) -> int:
    """Return the number of nodes in the deepest level of a tree that gives each so many sites."""
    return 1 << max((count // least_size).bit_length() - 1, 0)


def _jacobian(diagram: Diagram, floor: float) -> multigrid.Graph:
    tails, heads, facets = np.empty((3, len(diagram.gaps) + 1), np.uint32)
    count = sweep.list_edges(diagram.adjacency, tails, heads, facets)
    chosen = facets[:count].astype(np.intp)
    weights = floored(diagram, diagram.facets.take(chosen, axis=1), floor) / diagram.gaps[chosen]
    ground = floored(diagram, diagram.moments[..., RIM], floor)
    if diagram.layout.balls:  # The same floor, for balls that have outgrown the whole domain.
        ground += (not ground.any()) * floor * shares(diagram) / diagram.potentials.max()
    else:  # A constant changes nothing, so one potential may be held.
        ground[diagram.moments[-1, :, MASS].argmax()] = 1.0
    return multigrid.Graph(tails[:count], heads[:count], weights, ground)


def _line_search(
    diagram: Diagram, step: np.ndarray, targets: np.ndarray, floor: float, misfit: float, wide: bool
) -> tuple[Diagram | None, float]:
    """Halve a step until no cell collapses, and the masses or the dual improve.

    The masses must beat the least `misfit` so far, or the two tests could take turns for ever.
    """
    least = _MOST_SHRINKAGE * min((shares(diagram, floor) / targets).min(), 1) * targets
    length = 1.0
    while length > _SHORTEST_STEP:
        trial = Diagram.if_filled(diagram.layout, _advanced(diagram, length * step), diagram, wide)
        if (
            trial is not None
            and (shares(trial, floor) > least).all()
            and (
                _misfit(trial, targets) < (1 - length / 8) * misfit
                or _gains(diagram, trial, targets)
            )
        ):
            return trial, length
        length /= 2
    return None, length


def _advanced(diagram: Diagram, step: np.ndarray) -> np.ndarray:
    """Add a step to the potentials, and keep what rounding drops: close sites need those digits."""
    old, change = diagram.sites[:, POTENTIAL], step + diagram.sites[:, REMAINDER]
    new = old + change
    kept = new - old
    return diagram.layout.sites(new, (old - (new - kept)) + (change - kept))


def _misfit(diagram: Diagram, targets: np.ndarray) -> float:
    return float(np.sum((np.sqrt(shares(diagram)) - np.sqrt(targets)) ** 2))


def _gains(old: Diagram, new: Diagram, targets: np.ndarray) -> bool:
    """Tell whether F rose beyond rounding, or is still rising, which by concavity is as good."""
    lack_before, lack_after = targets - shares(old), targets - shares(new)
    step = new.potentials - old.potentials
    gain = cost(new) - cost(old) + lack_after @ new.potentials - lack_before @ old.potentials
    return bool(gain > 1e-13 * cost(old) or lack_after @ step > 1e-13 * (targets @ np.abs(step)))
