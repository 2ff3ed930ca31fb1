"""Figures of results. Each is a Matplotlib `Figure` that pyplot does not know of."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.plot.dictionaries import dictionary

__all__ = ["dictionary"]

__getattr__ = lazy_attributes(__name__, {"dictionary": "dictionaries"})
