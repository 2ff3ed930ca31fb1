"""Transport on the line, where sorting solves it."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.line._partial import partial_assign

__all__ = ["partial_assign"]
__getattr__ = lazy_attributes(__name__, {"partial_assign": "_partial"})
