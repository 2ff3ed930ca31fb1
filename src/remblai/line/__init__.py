"""Transport on the line, where sorting solves it.

`sweeps`, `quantiles` and `partial_sorted` work on sorted arrays and check nothing. They are not
public, but `remblai.sliced` is built on them.
"""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.line._barycenter import barycenter
    from remblai.line._partial import partial_assign
    from remblai.line._transport import distance, transport

__all__ = ["barycenter", "distance", "partial_assign", "transport"]
__getattr__ = lazy_attributes(
    __name__,
    {
        "barycenter": "_barycenter",
        "distance": "_transport",
        "partial_assign": "_partial",
        "transport": "_transport",
    },
)
