"""Transport through projections onto lines: any dimension, at the cost of sorting."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.sliced._barycenter import barycenter
    from remblai.sliced._distance import distance
    from remblai.sliced._radon import RadonBarycenter, radon_barycenter
    from remblai.sliced._transport import transport

__all__ = ["RadonBarycenter", "barycenter", "distance", "radon_barycenter", "transport"]
__getattr__ = lazy_attributes(
    __name__,
    {
        "RadonBarycenter": "_radon",
        "barycenter": "_barycenter",
        "distance": "_distance",
        "radon_barycenter": "_radon",
        "transport": "_transport",
    },
)
