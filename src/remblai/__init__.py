"""Optimal transport for images, shapes and signals."""

from typing import TYPE_CHECKING

from remblai._core.errors import ConvergenceError, InputError
from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai import (
        apps,
        datasets,
        entropic,
        exact,
        flow,
        gaussian,
        io,
        lagrangian,
        learn,
        line,
        plot,
        semidiscrete,
        sliced,
        tangent,
    )
    from remblai.results import Barycenter, Convergence, Plan, Transport
    from remblai.spaces.cloud import Cloud
    from remblai.spaces.cost_matrix import CostMatrix
    from remblai.spaces.gaussian import Gaussian
    from remblai.spaces.grid import Grid
    from remblai.spaces.mesh import Mesh
    from remblai.spaces.sphere import Sphere

__version__ = "0.1.0"
__all__ = [
    "Barycenter",
    "Cloud",
    "Convergence",
    "ConvergenceError",
    "CostMatrix",
    "Gaussian",
    "Grid",
    "InputError",
    "Mesh",
    "Plan",
    "Sphere",
    "Transport",
    "apps",
    "datasets",
    "entropic",
    "exact",
    "flow",
    "gaussian",
    "io",
    "lagrangian",
    "learn",
    "line",
    "plot",
    "semidiscrete",
    "sliced",
    "tangent",
]

_HOMES = {
    "Barycenter": "results",
    "Cloud": "spaces.cloud",
    "Convergence": "results",
    "CostMatrix": "spaces.cost_matrix",
    "Gaussian": "spaces.gaussian",
    "Grid": "spaces.grid",
    "Mesh": "spaces.mesh",
    "Plan": "results",
    "Sphere": "spaces.sphere",
    "Transport": "results",
}
__getattr__ = lazy_attributes(__name__, {name: name for name in __all__ if name.islower()} | _HOMES)


def __dir__() -> list[str]:
    return __all__
