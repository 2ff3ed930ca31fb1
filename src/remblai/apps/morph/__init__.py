"""Morphs in which things move: between pictures, environment maps, and sets of points."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.apps.morph._clouds import clouds
    from remblai.apps.morph._environments import environments
    from remblai.apps.morph._images import histograms, images

__all__ = ["clouds", "environments", "histograms", "images"]
__getattr__ = lazy_attributes(
    __name__,
    {
        "clouds": "_clouds",
        "environments": "_environments",
        "histograms": "_images",
        "images": "_images",
    },
)
