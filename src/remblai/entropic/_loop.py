"""The barycenter loop, and the same loop backwards.

Iterated Bregman projections (Benamou et al. 2015) on logarithms, with the debiasing of Janati et
al. (2020) and the heavy ball of Schmitz et al. (2018). For atoms d and weights λ, the papers'
symbols are a = d · exp(u), b = exp(beta) and φ = exp(psi), and Janati's d is exp(c). Keeping d out
of u keeps every variable finite on empty cells.

Arrays have three axes: barycenters, atoms and cells. An axis that does not apply has length one.
"""

import math
import numbers
from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from remblai._core import checks
from remblai._core.arrays import Array, namespace
from remblai._core.errors import InputError
from remblai.entropic._kernel import Kernel, Session

_MOST_STEPS = 10_000
_TAPE_VALUES = 2**25


class Recipe(NamedTuple):
    """How the loop runs."""

    n_steps: int
    debias: bool = True
    momentum: float = 0.0


def checked_recipe(n_steps: int, debias: bool, momentum: float) -> Recipe:
    """Return a recipe from a user's settings."""
    if checks.whole_number(n_steps, "n_steps") > _MOST_STEPS:
        raise InputError(f"n_steps is at most {_MOST_STEPS}, not {n_steps}; raise blur instead")
    if not isinstance(momentum, numbers.Real) or not -1 < float(momentum) <= 0:
        raise InputError(f"momentum must be above -1 and at most 0, not {momentum!r}")
    return Recipe(int(n_steps), bool(debias), float(momentum))


class Mixture(NamedTuple):
    """What is mixed: atoms (1, S, N), their logs, and weights (B, S, 1)."""

    atoms: Array
    log_atoms: Array
    weights: Array


class State(NamedTuple):
    """The loop's variables, or their cotangents."""

    u: Array
    beta: Array
    c: Array
    log_p: Array


def start(mixture: Mixture, potentials: Array) -> State:
    """Begin from each atom's own `potentials`; zeros give the textbook start."""
    c = _sum(mixture.weights * potentials, axis=1)
    beta = potentials + namespace(c).zeros_like(c)
    return State(namespace(c).zeros_like(beta), beta, c, namespace(c).zeros_like(c))


def advance(kernel: Kernel, mixture: Mixture, old: State, debias: bool, momentum: float) -> State:
    """Take one step."""
    u = _blend(old.u, -kernel.softmin(old.beta), momentum)
    psi = kernel.transposed.softmin(mixture.log_atoms + u)
    log_p, c = _sum(mixture.weights * psi, axis=1), old.c
    if debias:
        log_p = log_p + c
        c = (c + log_p - kernel.softmin(c)) * 0.5
    return State(u, _blend(old.beta, log_p - psi, momentum), c, log_p)


def retreat(
    kernel: Kernel,
    mixture: Mixture,
    old: State,
    new: State,
    bar: State,
    debias: bool,
    momentum: float,
) -> tuple[State, Array, Array]:
    """Carry the cotangents `bar` of `new` back to `old`, the atoms and the weights.

    The soft minima are recovered from the two states, so the tape holds nothing else.
    """
    psi = new.log_p - _unblend(old.beta, new.beta, momentum)
    gap_bar = bar.beta * (1 - momentum)
    log_p_bar, c_bar = bar.log_p + _sum(gap_bar, axis=1), bar.c
    if debias:
        half = c_bar * 0.5
        log_p_bar = log_p_bar + half
        c_bar = half + log_p_bar - kernel.adjoint(old.c, old.c + new.log_p - new.c * 2, half)
    weights_bar = _sum(psi * log_p_bar, axis=2)
    atoms_bar = kernel.transposed.adjoint(new.u, psi, mixture.weights * log_p_bar - gap_bar)
    u_bar = bar.u + mixture.atoms * atoms_bar
    through_u = kernel.adjoint(old.beta, -_unblend(old.u, new.u, momentum), u_bar)
    beta_bar = bar.beta * momentum + through_u * (momentum - 1)
    no_bar = namespace(psi).zeros_like(log_p_bar)
    return State(u_bar * momentum, beta_bar, c_bar, no_bar), atoms_bar, weights_bar


def _sum(values: Array, axis: int) -> Array:
    return namespace(values).sum(values, axis=axis, keepdims=True)


def _blend(old: Array, fresh: Array, momentum: float) -> Array:
    return old * momentum + fresh * (1 - momentum) if momentum else fresh


def _unblend(old: Array, new: Array, momentum: float) -> Array:
    return (new - old * momentum) * (1 / (1 - momentum)) if momentum else new


def _momentum_at(step: int, recipe: Recipe) -> float:
    return recipe.momentum if step else 0.0


def walk(
    kernel: Kernel, mixture: Mixture, recipe: Recipe, state: State, first: int = 0
) -> Iterator[State]:
    """Yield the state after each step from `first` on."""
    for step in range(first, recipe.n_steps):
        state = advance(kernel, mixture, state, recipe.debias, _momentum_at(step, recipe))
        yield state


def run(kernel: Kernel, mixture: Mixture, recipe: Recipe, state: State) -> State:
    """Return the state after the last step."""
    return deque(walk(kernel, mixture, recipe, state), maxlen=1)[0]


def forward(kernel: Kernel, recipe: Recipe, potentials: Array, *parts: Array) -> Session:
    """Yield the log of the barycenters of the `Mixture` given by its `parts`."""
    mixture = Mixture(*parts)
    yield (run(kernel, mixture, recipe, start(mixture, potentials)).log_p,)


def forward_and_back(kernel: Kernel, recipe: Recipe, potentials: Array, *parts: Array) -> Session:
    """Yield as `forward`; receive its cotangent; yield those of potentials, atoms and weights."""
    mixture, xp = Mixture(*parts), namespace(potentials)
    first = start(mixture, potentials)
    stride = _checkpoint_stride(math.prod(first.beta.shape), recipe.n_steps)
    states = enumerate(chain([first], walk(kernel, mixture, recipe, first)))
    tape = {step: state for step, state in states if step % stride == 0 or step == recipe.n_steps}

    new = tape.pop(recipe.n_steps)
    log_p_bar = yield (new.log_p,)

    bar = State(xp.zeros_like(new.u), xp.zeros_like(new.u), xp.zeros_like(new.c), log_p_bar)
    atoms_bar, weights_bar = xp.zeros_like(new.u), xp.zeros_like(mixture.weights)
    for step in reversed(range(recipe.n_steps)):
        if step not in tape:
            saved = step - step % stride
            again = walk(kernel, mixture, recipe, tape[saved], saved)
            tape.update(zip(range(saved + 1, step + 1), again, strict=False))
        old = tape.pop(step)
        bar, to_atoms, to_weights = retreat(
            kernel, mixture, old, new, bar, recipe.debias, _momentum_at(step, recipe)
        )
        atoms_bar, weights_bar, new = atoms_bar + to_atoms, weights_bar + to_weights, old
    potentials_bar = _sum(bar.beta + mixture.weights * bar.c, axis=0)
    yield potentials_bar, _sum(atoms_bar, axis=0), weights_bar + _sum(potentials * bar.c, axis=2)


def _checkpoint_stride(n_values: int, n_steps: int) -> int:
    """Keep every state if the tape is small, else √n of them, for one more forward pass."""
    return 1 if 2 * n_values * n_steps <= _TAPE_VALUES else math.isqrt(n_steps)
