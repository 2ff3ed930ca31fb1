"""Whole jobs, by the names that their users know."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.apps import color, registration

__all__ = ["color", "registration"]
__getattr__ = lazy_attributes(__name__, {"color": "color", "registration": "registration"})
