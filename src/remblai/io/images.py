"""Pictures and TIFF stacks as histograms: the rule for what counts as mass in them."""

from pathlib import Path

import numpy as np

from remblai._core.errors import InputError
from remblai._numerics.luma import LUMA
from remblai.io import hdr, pictures, tiff_arrays
from remblai.io.contents import Contents, Ink, Source

READS = (*pictures.READS, *hdr.SUFFIXES)
WRITES = (".png", ".jpg", ".jpeg", *pictures.TIFF)

PAPER = 0.9  # A border at least this bright is the paper of a drawing.


def read(source: Source) -> Contents:
    """Read a picture's masses, upright and from 0 to 1, with one plane for each page."""
    pixels = _pixels(source)
    # Signed and floating-point pixels are measurements, with no white level.
    measured = pixels.dtype.kind != "u"
    white = 1 if measured else np.iinfo(pixels.dtype).max
    opacity = np.broadcast_to(1.0, pixels.shape[:-1])
    if pixels.shape[-1] in (2, 4):
        pixels, opacity = pixels[..., :-1], pixels[..., -1] / white
    if pixels.shape[-1] not in (1, 3):
        raise InputError(f"{source} has {pixels.shape[-1]} channels; save it as grey or RGB")
    is_colour = pixels.shape[-1] == 3 and (pixels[..., 1:] != pixels[..., :1]).any()
    shade = (np.einsum("...c,c", pixels, LUMA) if is_colour else pixels[..., 0]) / white

    ink = source.ink
    if ink == "auto":
        ink = "light" if measured else _likely_ink(shade, opacity)
    masses = _masses(shade, opacity, ink)
    masses = masses[0] if len(masses) == 1 else masses
    return Contents(masses, ndim=2 if masses.ndim < 4 else 3, ink=ink, colour=bool(is_colour))


def _pixels(source: Source) -> np.ndarray:
    suffix = source.path.suffix.lower()
    if suffix in hdr.SUFFIXES:
        return hdr.read(source)[None]
    values = tiff_arrays.read(source) if suffix in pictures.TIFF else None
    return pictures.read_pages(source)[0] if values is None else values


def border_level(planes: np.ndarray) -> float:
    """Return the median value along the edges of one or more images."""
    edges = [planes[..., 0, :], planes[..., -1, :], planes[..., 0], planes[..., -1]]
    return float(np.median(np.concatenate(edges, axis=-1)))


def _likely_ink(shade: np.ndarray, opacity: np.ndarray) -> Ink:
    if border_level(opacity) == 0:
        return "opaque"
    paper = border_level(shade)
    return "dark" if paper >= PAPER and shade.min() < paper else "light"


def _masses(shade: np.ndarray, opacity: np.ndarray, ink: Ink) -> np.ndarray:
    """Return the mass in planes of shades and opacities, all from 0 to 1."""
    if ink == "opaque":
        return np.array(opacity)
    if ink == "light":
        return shade * opacity
    # Off-white paper is faint but wide: left in, it could outweigh the drawing.
    paper = border_level(shade)
    return np.maximum((paper if paper >= PAPER else 1.0) - shade, 0) * opacity


def shades(masses: np.ndarray, ink: Ink | None) -> np.ndarray:
    """Return masses from 0 to 1, scaled to their peak, and on white if `ink` is dark or opaque."""
    scaled = np.maximum(masses, 0) / (masses.max() or 1)
    return 1 - scaled if ink in ("dark", "opaque") else scaled


def write(path: Path, contents: Contents) -> None:
    """Write TIFF pages of the values in float32, or one 16-bit picture scaled to its peak."""
    values, suffix = contents.values, path.suffix.lower()
    if suffix in pictures.TIFF:
        pages = values.reshape(-1, values.shape[-1]).astype(np.float32)
        pictures.write(path, pages, page_height=values.shape[-2])
        return
    depth = np.uint16 if suffix in pictures.DEEP else np.uint8
    pictures.write(path, np.rint(shades(values, contents.ink) * np.iinfo(depth).max).astype(depth))
