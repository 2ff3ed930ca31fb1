"""Sinkhorn's iteration between two measures, or between the rows of two batches.

The plan is a · b · exp(f + g) · K, so the potentials f and g are in units of γ. With damping
κ = ρ / (ρ + γ), the marginals are a · exp(−f · γ/ρ) and b · exp(−g · γ/ρ) (Séjourné et al. 2019).

Steps overshoot, which takes the root of their number, but by so little where a marginal is too
light that each still raises the dual objective (after Thibault et al. 2021). Anderson's method
then removes the few slow modes that come from loosely coupled parts.
"""

from collections.abc import Callable
from typing import NamedTuple

from remblai._core.arrays import Array, log_masses, log_sum_exp, namespace
from remblai._numerics.anderson import Anderson, cycle_length
from remblai.entropic._drift import Drift
from remblai.entropic._kernel import Kernel
from remblai.results import Convergence

_OVERSHOOT = 0.7


class Goal(NamedTuple):
    """The damping κ, the share of the mass that may be misplaced, and the most steps."""

    damping: float = 1.0
    tol: float = 1e-6
    max_iter: int = 2000

    @property
    def leak(self) -> float:
        """γ / ρ."""
        return 1 / self.damping - 1


class Potentials(NamedTuple):
    """A solution. The plan has its marginal on the source to rounding."""

    f: Array
    g: Array
    convergence: Convergence


def solve(
    kernel: Kernel,
    log_a: Array,
    log_b: Array,
    g: Array,
    goal: Goal,
    watch: Callable[[int, float], None] = lambda *_: None,
) -> Potentials:
    """Iterate from `g` until the target's marginal is met."""
    xp, anderson, n_steps = namespace(g), _accelerator(), 0

    def best_f(g: Array) -> Array:
        return kernel.softmin(log_b + g) * -goal.damping

    def best_g(f: Array) -> Array:
        return kernel.transposed.softmin(log_a + f) * -goal.damping

    def gradient(g: Array) -> Array:
        return _shortfall(log_b - g * goal.leak, (g - best_g(best_f(g))) / goal.damping)

    drift = Drift(gradient)
    while True:
        if (landing := drift.leap(n_steps, g)) is not None:
            g, anderson = landing, _accelerator()
        f = best_f(g)
        fresh, n_steps = best_g(f), n_steps + 1
        wanted = log_b - g * goal.leak
        error = _misplaced(wanted, (g - fresh) / goal.damping)
        watch(n_steps, error)
        if error <= goal.tol or n_steps + cycle_length(n_steps) > goal.max_iter:
            return Potentials(f, g, Convergence(error <= goal.tol, n_steps, error))
        image = _overshoot(g, fresh)
        for _ in range(cycle_length(n_steps) - 1):
            f = _overshoot(f, best_f(image))
            image, n_steps = _overshoot(image, best_g(f)), n_steps + 1
        if goal.leak:
            image = image - _best_shift(log_a - f * goal.leak, log_b - image * goal.leak, goal.leak)
        shares = xp.exp((wanted - xp.max(wanted)) * 0.5)
        g = anderson.propose(image, (image - g) * shares)


def _accelerator() -> Anderson:
    return Anderson(max_jump=5.0, memory=12)


def _overshoot(old: Array, best: Array) -> Array:
    xp, change = namespace(old), best - old
    return best + xp.minimum(change, xp.log1p(xp.abs(change))) * _OVERSHOOT


def _shortfall(wanted: Array, excess: Array) -> Array:
    """Return the shares of its mass that a marginal lacks, from its logs and their excess."""
    xp, logs = namespace(wanted), wanted - log_sum_exp(wanted, axis=-1)
    return xp.exp(logs) - xp.exp(xp.clip(logs + excess, max=100.0))


def _misplaced(wanted: Array, excess: Array) -> float:
    """Return the largest L1 error of a marginal over its mass."""
    xp = namespace(wanted)
    return float(xp.max(xp.sum(xp.abs(_shortfall(wanted, excess)), axis=-1)))


def _best_shift(sent: Array, received: Array, leak: float) -> Array:
    """Return the constant to pass from g to f, which plain steps find only at a rate of κ²."""
    imbalance = log_sum_exp(sent, axis=-1) - log_sum_exp(received, axis=-1)
    return namespace(sent).where(abs(imbalance) > 1e-12, imbalance, 0.0) / (2 * leak)


def solve_self(kernel: Kernel, logs: Array, goal: Goal) -> Potentials:
    """Solve from a measure to itself. On a symmetric kernel each step halves the error."""
    xp = namespace(logs)
    f = xp.zeros_like(logs)
    if kernel.transposed is kernel:
        for n_steps in range(1, min(goal.max_iter, 60) + 1):
            fresh = kernel.softmin(logs + f) * -goal.damping
            error = _misplaced(logs - f * goal.leak, (f - fresh) / goal.damping)
            f = (f + fresh) * 0.5
            if error <= goal.tol:
                # Only a full step gives empty cells their potential, which is their gradient.
                f = xp.where(logs > -30, f, fresh)
                return Potentials(f, f, Convergence(True, n_steps, error))
    return solve(kernel, logs, logs, f, goal)


def divergence_terms(
    a: Array, b: Array, across: Potentials, own: tuple[Potentials, Potentials], goal: Goal
) -> tuple[Array, Array, Array]:
    """Return the Sinkhorn divergence over γ, and its gradients in `a` and in `b`.

    The value is the dual objective, whose error is of second order in that of the potentials.
    """
    xp, leak = namespace(a), goal.leak

    def gain(potential: Array) -> Array:
        return xp.expm1(xp.clip(potential * -leak, max=300.0)) / -leak if leak else potential

    def slope(potential: Array, alone: Potentials) -> Array:
        return (gain(potential) - (gain(alone.f) + gain(alone.g)) * 0.5) / goal.damping

    def mean(masses: Array, values: Array) -> Array:
        return xp.sum(masses * values, axis=-1)

    def dual(first: Array, second: Array, found: Potentials) -> Array:
        return mean(first, gain(found.f)) / goal.damping + mean(second, gain(found.g))

    value = dual(a, b, across) - (dual(a, a, own[0]) + dual(b, b, own[1])) * 0.5
    if leak:
        value = value + (xp.sum(b, axis=-1) - xp.sum(a, axis=-1)) * 0.5
    return value, slope(across.f, own[0]), slope(across.g, own[1])


def divergences(kernel: Kernel, masses: Array, data: Array) -> tuple[Array, Array]:
    """Return each row's Sinkhorn divergence from its datum, and the gradient in `masses`.

    Rows have unit mass. The tolerance is about the best that their type allows.
    """
    xp = namespace(masses)
    goal = Goal(tol=max(1e-8, 300 * float(xp.finfo(masses.dtype).eps)))
    log_a, log_b = log_masses(masses), log_masses(data)
    own = solve_self(kernel, log_a, goal), solve_self(kernel, log_b, goal)
    # A good fit is nearly its datum, and then so is the potential.
    across = solve(kernel, log_a, log_b, own[1].g, goal)
    values, gradient, _ = divergence_terms(masses, data, across, own, goal)
    return values * kernel.gamma, gradient * kernel.gamma
