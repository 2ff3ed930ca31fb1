"""Figures of results, each in one call.

Each is a Matplotlib `Figure` that pyplot does not know of. A notebook shows it as a cell's last
value, and ``savefig`` writes it.

============================================================= ==============================
To draw                                                       Call
============================================================= ==============================
`Transport`, `Plan`, `gaussian.GaussianTransport`             `transport`
`Barycenter`, `Cloud`, `Gaussian`, a histogram, a picture     `measures`
A sequence of those, `flow.DensityPath`                       `frames`
`flow.MongeMap`, `flow.Flux`                                  `monge_map`, `flux`
`semidiscrete.PowerDiagram`, `semidiscrete.CellTransport`     `diagram`
A matrix of distances                                         `distances`
`learn.WassersteinDictionary`, `learn.Coordinates`            `dictionary`, `coordinates`
`apps.psf.ChromaticPSF` or `Comparison`; `StarMatch`          `psf`; `psf_stars`
A colour transfer, a `Registration`                           `recoloring`, `alignment`
`apps.stipple.Stipple`, `apps.fluid.Motion`                   `stipple`, `fluid`
============================================================= ==============================
"""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.plot.alignments import alignment
    from remblai.plot.cells import diagram
    from remblai.plot.dictionaries import coordinates, dictionary
    from remblai.plot.fluxes import flux
    from remblai.plot.maps import monge_map
    from remblai.plot.palettes import recoloring
    from remblai.plot.particles import fluid, stipple
    from remblai.plot.psfs import psf, psf_stars
    from remblai.plot.sheets import frames, measures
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
    "measures",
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
        "flux": "fluxes",
        "frames": "sheets",
        "measures": "sheets",
        "monge_map": "maps",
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
