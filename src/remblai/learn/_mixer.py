"""Barycenters of one set of atoms for many rows of weights, and their gradients.

Rows go through the loop a few at a time, forward and straight back, so working memory does not
depend on their number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from remblai._core.arrays import Array, log_masses, namespace
from remblai._core.threads import parallel_fold, spans
from remblai.entropic import _loop, _self_transport
from remblai.entropic._kernel import Kernel
from remblai.entropic._loop import Recipe

Judge = Callable[[slice, Array], tuple[Array, Array]]
"""Given some rows and their barycenters, returns each row's loss and its gradient."""


class Gradients(NamedTuple):
    """Each row's loss, and the derivatives of their sum."""

    losses: Array
    atoms: Array
    weights: Array


@dataclass(frozen=True)
class Mixer:
    """The map from atoms (S, N) and weights (n, S) to barycenters (n, N).

    A `faithful` mixer starts the loop from each atom's transport to itself, so that weights
    (1, 0, …) give back the atom at any depth, and scales its results to unit mass. It needs
    positive atoms. Otherwise this is the textbook iteration, from zero.
    """

    kernel: Kernel
    recipe: Recipe
    faithful: bool = True

    def render(self, atoms: Array, weights: Array) -> Array:
        """Return the barycenters."""
        shape = weights.shape[0], atoms.shape[1]
        out = namespace(atoms).empty(shape, dtype=atoms.dtype, device=atoms.device)
        self.visit(atoms, weights, lambda rows, masses: out.__setitem__((rows, ...), masses))
        return out

    def visit(self, atoms: Array, weights: Array, visitor: Callable[[slice, Array], None]) -> None:
        """Show `visitor` the barycenters of a few rows at a time, from any thread."""
        shared, _ = self._prepare(atoms)

        def visit_rows(rows: slice) -> None:
            session = self.kernel.run(_loop.forward, self.recipe, *shared, weights[rows, :, None])
            visitor(rows, self._masses(next(session)[0][:, 0, :]))

        self._for_batches(visit_rows, lambda _: None, atoms, weights)

    def differentiate(self, atoms: Array, weights: Array, judge: Judge) -> Gradients:
        """Return the losses that `judge` gives the barycenters, with their gradients."""
        xp, (shared, pull_back) = namespace(atoms), self._prepare(atoms)
        losses, d_weights = xp.zeros_like(weights[:, 0]), xp.zeros_like(weights)
        d_shared = xp.zeros_like(xp.concat(shared[:2]))

        def differentiate_rows(rows: slice) -> Array:
            session = self.kernel.run(
                _loop.forward_and_back, self.recipe, *shared, weights[rows, :, None]
            )
            masses = self._masses(next(session)[0][:, 0, :])
            losses[rows], d_masses = judge(rows, masses)
            if self.faithful:
                d_masses = d_masses - xp.sum(d_masses * masses, axis=1, keepdims=True)
            *to_shared, to_weights = session.send((masses * d_masses)[:, None, :])
            d_weights[rows, :] = to_weights[:, :, 0]
            return xp.concat(to_shared)

        self._for_batches(differentiate_rows, d_shared.__iadd__, atoms, weights)
        return Gradients(losses, d_shared[1, ...] + pull_back(d_shared[0, ...]), d_weights)

    def _prepare(self, atoms: Array) -> tuple[list[Array], Callable[[Array], Array]]:
        """Return the loop's inputs that all rows share, and the adjoint of its potentials."""
        xp, log_atoms = namespace(atoms), log_masses(atoms)
        if not (self.faithful and self.recipe.debias):
            return [
                part[None, ...] for part in (xp.zeros_like(atoms), atoms, log_atoms)
            ], xp.zeros_like
        potentials, pull_back = _self_transport.potentials(self.kernel, log_atoms)
        return [
            part[None, ...] for part in (potentials, atoms, log_atoms)
        ], lambda bar: pull_back(bar) / atoms

    def _masses(self, logs: Array) -> Array:
        xp = namespace(logs)
        if not self.faithful:
            return xp.exp(logs)
        masses = xp.exp(logs - xp.max(logs, axis=1, keepdims=True))
        return masses / xp.sum(masses, axis=1, keepdims=True)

    def _for_batches(
        self,
        task: Callable[[slice], Array],
        fold: Callable[[Array], object],
        atoms: Array,
        weights: Array,
    ) -> None:
        length = max(1, self.kernel.batch_cells() // (atoms.shape[0] * atoms.shape[1]))
        parallel_fold(task, spans(weights.shape[0], length), fold, self.kernel.most_threads())
