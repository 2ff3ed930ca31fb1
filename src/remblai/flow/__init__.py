"""Transport as a flow, without a plan or a blur: memory grows with the cells, not their pairs."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.flow._back_and_forth import MongeMap, back_and_forth
    from remblai.flow._beckmann import Flux, beckmann
    from remblai.flow._benamou_brenier import DensityPath, benamou_brenier
    from remblai.flow._geodesics import geodesic_distances

__all__ = [
    "DensityPath",
    "Flux",
    "MongeMap",
    "back_and_forth",
    "beckmann",
    "benamou_brenier",
    "geodesic_distances",
]
__getattr__ = lazy_attributes(
    __name__,
    {
        "DensityPath": "_benamou_brenier",
        "Flux": "_beckmann",
        "MongeMap": "_back_and_forth",
        "back_and_forth": "_back_and_forth",
        "beckmann": "_beckmann",
        "benamou_brenier": "_benamou_brenier",
        "geodesic_distances": "_geodesics",
    },
)
