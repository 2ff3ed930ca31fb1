"""Entropic Wasserstein barycenters: the loop of `_loop`, run to convergence."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.arrays import Array, like, log_masses, log_sum_exp, namespace
from remblai._core.errors import ConvergenceError, InputError
from remblai._core.progress import progress
from remblai._core.threads import serial_blas
from remblai._numerics.anderson import Anderson
from remblai.entropic import _ladder, _loop
from remblai.entropic._kernel import Kernel
from remblai.entropic._kernels import default_blur, make_kernel
from remblai.entropic._loop import Mixture, Recipe, State
from remblai.entropic._stopping import DistanceToLimit
from remblai.results import Barycenter, Convergence
from remblai.spaces.grid import Grid
from remblai.spaces.resolve import histogram_space

_CYCLE = 4
"""Steps between two extrapolations."""
_MOMENTUM = -0.4
"""With debiasing, the smoothest modes ring at −0.5 and diverge beyond it."""
_CYCLES_PER_BLUR = 40


def barycenter(
    measures: Any,
    weights: Any = None,
    *,
    space: Grid | None = None,
    blur: float | None = None,
    debias: bool = True,
    tol: float = 1e-3,
    max_iter: int = 50_000,
) -> Barycenter:
    """Return the histogram whose weighted transport cost to the measures is least.

    Parameters
    ----------
    measures
        Histograms of one shape, each scaled to unit mass.
    weights
        One for each measure, equal by default.
    space
        By default a grid of unit cells.
    blur
        The length over which transport is smoothed: γ = 2·blur². By default 0.7 cell, or more
        on grids over 700 cells long. Above one cell, debiasing can ring at sharp edges.
    debias
        Remove the widening that the blur causes (Janati et al. 2020).
    tol
        The L1 distance allowed from the loop's limit. Debiased barycenters are compared after
        smoothing by the blur, since the problem barely determines their finer detail.
    max_iter
        The most steps, after which `ConvergenceError` is raised.

    Examples
    --------
    >>> from remblai import entropic
    >>> int(entropic.barycenter([[1, 0, 0, 0, 0], [0, 0, 0, 0, 1]], [1, 3]).masses.argmax())
    3
    """
    stack = checks.mass_stack(measures, "measures")
    space = histogram_space(space, stack.shape[1:], "each measure")
    shares = checks.mixture_weights(weights, len(stack))
    if shares.ndim != 1:
        raise InputError(f"weights has shape {shares.shape}; give one weight for each measure")
    blur = default_blur(space) if blur is None else checks.positive(blur, "blur")
    recipe = Recipe(_CYCLE, bool(debias), _MOMENTUM)
    limits = checks.positive(tol, "tol"), checks.whole_number(max_iter, "max_iter")

    atoms = checks.unit_rows(stack.reshape(len(stack), -1)[shares > 0].astype(np.float64))
    if debias and (atoms == atoms[0]).all():  # The loop would only creep towards this.
        masses, convergence = atoms[0], Convergence(True, 0, 0.0)
    else:
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            masses, convergence = _solve(
                space, blur, _mixture(atoms, shares[shares > 0]), recipe, *limits
            )
    result = Barycenter(masses.reshape(stack.shape[1:]).astype(stack.dtype), convergence)
    if not convergence.converged:
        raise ConvergenceError(
            f"the barycenter's error is still about {convergence.error:.2g} after "
            f"{convergence.iterations} steps; raise max_iter, tol or blur",
            result,
        )
    return result


def _mixture(atoms: Array, weights: Any) -> Mixture:
    atoms = namespace(atoms).reshape(atoms, (1, -1, atoms.shape[-1]))
    return Mixture(
        atoms, log_masses(atoms), namespace(atoms).reshape(like(weights, atoms), (1, -1, 1))
    )


def _solve(
    space: Grid, blur: float, mixture: Mixture, recipe: Recipe, tol: float, max_iter: int
) -> tuple[Array, Convergence]:
    kernel = make_kernel(space, blur, mixture.atoms)
    distance = DistanceToLimit(patience=min(space.diameter / blur, 600) / 2)
    recipe = recipe._replace(n_steps=min(_CYCLE, max_iter))
    cycles = _cycles(kernel, mixture, recipe, _annealed_start(space, blur, mixture, recipe, tol))
    with progress("Barycenter") as report:
        for n_steps in range(recipe.n_steps, max_iter + 1, recipe.n_steps):
            state, violation = next(cycles)
            if distance.is_due(n_steps):
                seen = kernel.softmin(state.log_p) if recipe.debias else state.log_p
                distance.observe(n_steps, _unit(seen), violation)
                if distance.error <= tol:
                    break
            report.update(n_steps, f"step {n_steps}, error {distance.error:.1g}")
    return _unit(state.log_p), Convergence(distance.error <= tol, n_steps, distance.error)


def _unit(logs: Array) -> Array:
    return namespace(logs).exp(logs - log_sum_exp(logs, axis=-1))


def _annealed_start(
    space: Grid, blur: float, mixture: Mixture, recipe: Recipe, tol: float
) -> Array:
    """Return beta from the plain barycenters at larger blurs. Times blur², it is a potential."""
    blurs = _ladder.larger_blurs(space.diameter, blur)
    levels = [*(_ladder.coarsened(space, larger) for larger in blurs), space]
    beta = namespace(mixture.atoms).zeros_like(_ladder.pooled(mixture.atoms, space, levels[0]))
    for larger, (level, finer) in zip(blurs, itertools.pairwise(levels), strict=True):
        coarse = _mixture(_ladder.pooled(mixture.atoms, space, level), mixture.weights)
        cycles = _cycles(
            make_kernel(level, larger, beta), coarse, recipe._replace(debias=False), beta
        )
        for state, violation in itertools.islice(cycles, _CYCLES_PER_BLUR):  # noqa: B007
            if violation <= tol / 4:
                break
        beta = _ladder.interpolated(state.beta, level, finer) * 4
    return beta


def _cycles(
    kernel: Kernel, mixture: Mixture, recipe: Recipe, beta: Array
) -> Iterator[tuple[State, float]]:
    """Run the recipe again and again, extrapolating (beta, c) in between.

    With each state comes the L1 distance between the barycenter and the plans' marginals.
    """
    xp, anderson = namespace(beta), Anderson(max_jump=5.0)
    point = xp.concat([beta, xp.zeros_like(beta[:, :1, :])], axis=1)
    while True:
        steps = _loop.walk(
            kernel, mixture, recipe, State(None, point[:, :-1, :], point[:, -1:, :], None)
        )
        state = next(steps)
        violation = _violation(point[:, :-1, :], state, mixture.weights)
        state = (deque(steps, maxlen=1) or [state])[0]
        yield state, violation
        image = xp.concat([state.beta, state.c], axis=1)
        point = anderson.propose(image, (image - point) * xp.sqrt(_unit(state.log_p)))


def _violation(old_beta: Array, new: State, weights: Array) -> float:
    """Measure a step without momentum, whose change of beta is log(barycenter / marginal)."""
    xp = namespace(old_beta)
    marginals = xp.exp(new.log_p + old_beta - new.beta)
    return float(xp.sum(xp.abs(marginals - xp.exp(new.log_p)) * weights))
