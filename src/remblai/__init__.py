"""Optimal transport for images, shapes and signals."""

from typing import TYPE_CHECKING

from remblai._core.errors import ConvergenceError, InputError
from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai import datasets, entropic, io, learn, plot
    from remblai.results import Barycenter, Convergence
    from remblai.spaces.grid import Grid

__version__ = "0.1.0"
__all__ = [
    "Barycenter",
    "Convergence",
    "ConvergenceError",
    "Grid",
    "InputError",
    "datasets",
    "entropic",
    "io",
    "learn",
    "plot",
]

_HOMES = {
    "Barycenter": "results",
    "Convergence": "results",
    "Grid": "spaces.grid",
}
__getattr__ = lazy_attributes(__name__, {name: name for name in __all__ if name.islower()} | _HOMES)


def __dir__() -> list[str]:
    return __all__
