"""Barycenters inverted: find the weights, or the atoms too, that explain given histograms."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.learn._coder import WassersteinCoder
    from remblai.learn._coordinates import Coordinates, coordinates
    from remblai.learn._dictionary import WassersteinDictionary, load
    from remblai.learn._objective import objective
    from remblai.learn._training import Snapshot

__all__ = [
    "Coordinates",
    "Snapshot",
    "WassersteinCoder",
    "WassersteinDictionary",
    "coordinates",
    "load",
    "objective",
]
__getattr__ = lazy_attributes(
    __name__,
    {
        "Coordinates": "_coordinates",
        "Snapshot": "_training",
        "WassersteinCoder": "_coder",
        "WassersteinDictionary": "_dictionary",
        "coordinates": "_coordinates",
        "load": "_dictionary",
        "objective": "_objective",
    },
)
