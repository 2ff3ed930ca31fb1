"""The file of a PSF model. Its layout is documented in docs/psf.md."""

import dataclasses
import os

import numpy as np

from remblai._core import archive, checks
from remblai.apps.psf._bases import Field
from remblai.apps.psf._model import ChromaticPSF, arcseconds
from remblai.results import Convergence

KIND = "chromatic PSF"
VERSION = 1

_ARRAYS = ("atoms", "wavelengths", "weights", "planes", "transported", "fitted")
_PLAIN = ("subpixels", "oversample", "pixel_scale", "clipped", "dilation", "rejected")


def write(model: ChromaticPSF, path: str | os.PathLike[str]) -> None:
    """Save a model."""
    header = {name: getattr(model, name) for name in _PLAIN}
    header["field"] = model.variation._asdict()
    header["convergence"] = dataclasses.asdict(model.convergence)
    arrays = {name: array for name in _ARRAYS if (array := getattr(model, name)) is not None}
    archive.write(path, KIND, VERSION, header, arrays)


def load(path: str | os.PathLike[str]) -> ChromaticPSF:
    """Read a model written by `ChromaticPSF.save` or by ``remblai psf``."""
    with archive.read(path, KIND, VERSION) as (header, file):
        arrays = {name: checks.finite_array(file[name], name) for name in _ARRAYS if name in file}
        degree = checks.whole_number(header["field"]["degree"], "degree", 0)
        low, high = (tuple(map(float, header["field"][end])) for end in ("low", "high"))
        model = ChromaticPSF(
            arrays["atoms"],
            arrays.get("wavelengths"),
            arrays["weights"],
            Convergence(**header["convergence"]),
            planes=arrays["planes"],
            transported=arrays["transported"],
            variation=Field(degree, low, high),
            subpixels=checks.whole_number(header["subpixels"], "subpixels"),
            oversample=checks.whole_number(header["oversample"], "oversample"),
            pixel_scale=arcseconds(header["pixel_scale"]),
            clipped=header["clipped"],
            fitted=arrays.get("fitted"),
            dilation=header["dilation"],
            rejected=None if header["rejected"] is None else tuple(header["rejected"]),
        )
        _check_consistent(model)
    return model


def _check_consistent(model: ChromaticPSF) -> None:
    nodes = np.ones(1) if model.wavelengths is None else model.wavelengths
    degree, low, high = model.variation
    cells = (side * model.subpixels / model.oversample for side in model.shape)
    expected = (len(nodes), (degree + 1) * (degree + 2) // 2, *cells)
    if not (
        model.planes.shape == model.transported.shape == expected
        and model.weights.shape == (len(nodes), len(model.atoms))
        and model.subpixels % model.oversample == 0
        and len(low) == len(high) == len(model.shape) == 2
        and (np.diff(nodes) > 0).all()
    ):
        raise ValueError("its arrays do not fit together")
