"""Whole jobs, by the names that their users know."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.apps import blend, color, registration

__all__ = ["blend", "color", "registration"]
__getattr__ = lazy_attributes(__name__, {"blend": "blend", "color": "color", "registration": "registration"})
