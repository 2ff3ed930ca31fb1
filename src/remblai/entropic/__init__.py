"""Transport smoothed by entropy: fast, differentiable, and the same loop on every space."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.entropic._barycenter import barycenter
    from remblai.entropic._divergence import divergence
    from remblai.entropic._transport import transport

__all__ = ["barycenter", "divergence", "transport"]
__getattr__ = lazy_attributes(__name__, {name: f"_{name}" for name in __all__})
