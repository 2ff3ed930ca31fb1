"""The least flux that brings given masses: minimise Σ A |J| subject to Gᵀ A J = b.

Douglas–Rachford splitting alternates shortening J with restoring the constraint by one Poisson
solve; this is the ADMM of Solomon et al. (2014) without its basis. Each restored flux bounds the
cost from above. Each solve gives a potential p, and p · b / max |G p| bounds it from below.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from remblai._core.progress import progress
from remblai.flow._corners import Corners
from remblai.flow._shrinkage import Shrinkage, lengths
from remblai.flow._triangles import Triangles

Elements: TypeAlias = Triangles | Corners

_STEPS_PER_CHECK = 10
_FIRST_THRESHOLD = 6.0  # Times the root mean square of the first flux.
_FIRST_REWEIGHTING = 40  # The steps that cost about as much as a new factorisation.


class Bounds(NamedTuple):
    """The best feasible flux with its cost, and the best potential with its value."""

    flux: np.ndarray
    upper: float
    potential: np.ndarray
    lower: float
    iterations: int

    @property
    def gap(self) -> float:
        """How far apart the bounds are, as a share of the upper one."""
        return max(0.0, 1 - self.lower / self.upper) if self.upper else 0.0


def least_flux(elements: Elements, gains: np.ndarray, tol: float, max_iter: int) -> Bounds:
    """Tighten the bounds until their gap is within `tol`, or `max_iter` steps are spent."""
    smooth = elements.solve(gains)
    flux = elements.gradient(smooth)
    bounds = Bounds(flux, cost(elements, flux), *certify(elements, smooth, gains), 0)
    scale = _FIRST_THRESHOLD * root_mean_square(elements, flux)
    shrinkage = Shrinkage(flux, scale * elements.weights)
    potential = mean_potential = np.zeros_like(gains)
    next_reweighting = _FIRST_REWEIGHTING

    with progress("Flux") as bar:
        for step in range(1, max_iter + 1):
            if bounds.gap <= tol:
                break
            reflection = shrinkage.reflect(elements.gradient(potential))
            potential = elements.solve(gains - elements.inflow(reflection)) / scale
            # Slopes overshoot now here, now there, and the steepest one spoils the lower bound.
            mean_potential = 0.85 * mean_potential + 0.15 * potential
            if step % _STEPS_PER_CHECK and step < max_iter:
                continue

            flux = reflection + shrinkage.thresholds * elements.gradient(potential)
            latest = Bounds(
                flux, cost(elements, flux), *certify(elements, mean_potential, gains), step
            )
            bounds = _best(bounds, latest)
            bar.update(step, f"gap {bounds.gap:.2%}")
            if bounds.gap <= tol or step % (2 * _STEPS_PER_CHECK):
                continue
            if isinstance(elements, Triangles) and step >= next_reweighting:
                # A flux changes by about its threshold in a step, so strong ones need larger ones.
                elements, next_reweighting = elements.following(lengths(flux)), 5 * step // 2
                scale = _FIRST_THRESHOLD * latest.upper / elements.measures.sum()
            else:
                scale *= _rebalancing(latest, elements.measures @ shrinkage.shrunk_lengths())
            reflection = shrinkage.retune(scale * elements.weights)
            potential = elements.solve(gains - elements.inflow(reflection)) / scale
    return bounds


def cost(elements: Elements, flux: np.ndarray) -> float:
    """Return Σ A |J|."""
    return float((elements.measures * lengths(flux)).sum())


def root_mean_square(elements: Elements, flux: np.ndarray) -> float:
    """Return the typical length of a flux."""
    return float(np.sqrt(np.average(lengths(flux) ** 2, weights=elements.measures)))


def certify(elements: Elements, values: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, float]:
    """Return `values` scaled to a steepest slope of one, and the lower bound that they prove."""
    potential = values / (float(lengths(elements.gradient(values)).max()) or 1.0)
    return potential, float((potential * gains).sum())


def _best(old: Bounds, new: Bounds) -> Bounds:
    primal, dual = (new if new.upper < old.upper else old), (new if new.lower > old.lower else old)
    return Bounds(primal.flux, primal.upper, dual.potential, dual.lower, new.iterations)


def _rebalancing(bounds: Bounds, estimate: float) -> float:
    """Return a factor for the thresholds: large ones tighten the lower bound, small the upper."""
    below, above = estimate - bounds.lower, bounds.upper - estimate
    return 1.5 if below > 4 * above else 1 / 1.5 if below < above else 1.0
