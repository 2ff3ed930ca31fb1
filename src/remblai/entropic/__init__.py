"""Transport smoothed by entropy: fast, differentiable, and the same loop on every space."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.entropic._barycenter import barycenter

__all__ = ["barycenter"]
__getattr__ = lazy_attributes(__name__, {"barycenter": "_barycenter"})
