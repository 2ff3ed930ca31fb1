"""Incompressible fluids as particles that are drawn to the centroids of cells of equal volume."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.apps.fluid._euler import simulate
    from remblai.apps.fluid._motion import Motion
    from remblai.apps.fluid._scenes import Scene, dam_break, from_shape, rayleigh_taylor, vortex

__all__ = ["Motion", "Scene", "dam_break", "from_shape", "rayleigh_taylor", "simulate", "vortex"]
__getattr__ = lazy_attributes(
    __name__, dict.fromkeys(__all__, "_scenes") | {"Motion": "_motion", "simulate": "_euler"}
)
