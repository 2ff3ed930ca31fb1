"""Displacement interpolation: between two functions, features move instead of fading."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.lagrangian._interpolate import Interpolant, fit, interpolate
    from remblai.lagrangian._journeys import Journeys, journeys

__all__ = ["Interpolant", "Journeys", "fit", "interpolate", "journeys"]
__getattr__ = lazy_attributes(
    __name__,
    {
        "Interpolant": "_interpolate",
        "Journeys": "_journeys",
        "fit": "_interpolate",
        "interpolate": "_interpolate",
        "journeys": "_journeys",
    },
)
