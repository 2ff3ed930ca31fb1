"""Whole jobs, by the names that their users know."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.apps import blend, brdf, color, fluid, morph, psf, registration, stipple

__all__ = ["blend", "brdf", "color", "fluid", "morph", "psf", "registration", "stipple"]
__getattr__ = lazy_attributes(__name__, {name: name for name in __all__})
