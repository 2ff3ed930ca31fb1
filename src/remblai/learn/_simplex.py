"""Free variables for weights and atoms, which must stay positive and sum to one."""

from collections.abc import Callable

from remblai._core.arrays import Array, namespace, softmax

PullBack = Callable[[Array], Array]

ATOM_FLOOR = 1e-30
"""Added to every cell of a learned atom, so that its log is finite, in float32 too."""


def weights_from_roots(roots: Array) -> tuple[Array, PullBack]:
    """Return weights ∝ roots², and the adjoint.

    A best weight of zero is an ordinary minimum of its root. Under a softmax it is at infinity.
    """
    total = namespace(roots).vecdot(roots, roots)[:, None]
    weights = roots * roots / total
    return weights, lambda gradient: 2 * roots / total * _centred(gradient, weights)


def atoms_from_logs(logs: Array, unit: bool = True) -> tuple[Array, PullBack]:
    """Return atoms exp(logs), scaled to `unit` mass or else of any, and the adjoint."""
    xp = namespace(logs)
    if not unit:
        atoms = xp.exp(logs)
        return atoms + ATOM_FLOOR * xp.max(atoms), lambda gradient: atoms * gradient
    atoms = softmax(logs)
    return atoms + ATOM_FLOOR, lambda gradient: atoms * _centred(gradient, atoms)


def _centred(gradient: Array, masses: Array) -> Array:
    return gradient - namespace(masses).vecdot(gradient, masses)[:, None]
