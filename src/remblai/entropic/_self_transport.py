"""The transport of a measure to itself, and its adjoint.

Its plan is exp(c) K exp(c) for one potential c with c + S(c) = log masses. Averaging c with the
solution of that equation at least halves the error each time, whatever the blur.
"""

from collections.abc import Callable

from remblai._core.arrays import Array
from remblai.entropic._kernel import Kernel

N_STEPS = 12


def improve(kernel: Kernel, log_masses: Array, potential: Array) -> Array:
    """Take one step."""
    return (potential + log_masses - kernel.softmin(potential)) * 0.5


def potentials(kernel: Kernel, log_masses: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Return the potentials of positive measures after `N_STEPS`, and the adjoint of that map."""
    tape = [log_masses * 0.5]
    for _ in range(N_STEPS):
        tape.append(improve(kernel, log_masses, tape[-1]))

    def pull_back(bar: Array) -> Array:
        log_masses_bar = 0.0
        for old, new in zip(tape[-2::-1], tape[:0:-1], strict=True):
            half = bar * 0.5
            log_masses_bar = log_masses_bar + half
            bar = half - kernel.adjoint(old, old + log_masses - new * 2, half)
        return log_masses_bar + bar * 0.5

    return tape[-1], pull_back
