"""Figures of results. Each is a Matplotlib `Figure` that pyplot does not know of."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.plot.alignments import alignment
    from remblai.plot.dictionaries import coordinates, dictionary
    from remblai.plot.palettes import recoloring

__all__ = ["alignment", "coordinates", "dictionary", "recoloring"]

__getattr__ = lazy_attributes(
    __name__,
    {
        "coordinates": "dictionaries",
        "dictionary": "dictionaries",
        "alignment": "alignments",
        "recoloring": "palettes",
    },
)
