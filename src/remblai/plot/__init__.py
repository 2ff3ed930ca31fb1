"""Figures of results. Each is a Matplotlib `Figure` that pyplot does not know of."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.plot.alignments import alignment
    from remblai.plot.cells import diagram
    from remblai.plot.dictionaries import coordinates, dictionary
    from remblai.plot.flows import flux, frames, monge_map
    from remblai.plot.palettes import recoloring
    from remblai.plot.particles import fluid, stipple
    from remblai.plot.psfs import psf, psf_stars
    from remblai.plot.transports import distances, transport

__all__ = [
    "alignment",
    "coordinates",
    "diagram",
    "dictionary",
    "distances",
    "fluid",
    "flux",
    "frames",
    "monge_map",
    "psf",
    "psf_stars",
    "recoloring",
    "stipple",
    "transport",
]

__getattr__ = lazy_attributes(
    __name__,
    {
        "distances": "transports",
        "transport": "transports",
        "diagram": "cells",
        "flux": "flows",
        "frames": "flows",
        "monge_map": "flows",
        "fluid": "particles",
        "stipple": "particles",
        "psf": "psfs",
        "psf_stars": "psfs",
        "coordinates": "dictionaries",
        "dictionary": "dictionaries",
        "alignment": "alignments",
        "recoloring": "palettes",
    },
)
