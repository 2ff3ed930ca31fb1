"""Pictures and TIFF stacks, through libvips, and the rule for what counts as mass in them."""

from pathlib import Path
from typing import Any

import numpy as np

from remblai._core.errors import InputError
from remblai.io.contents import Contents, Ink, Source, check_size

TIFF = (".tif", ".tiff")
WRITES = (".png", ".jpg", ".jpeg", *TIFF)
# Not every libvips reads the last few, but a folder's pictures must never be skipped in silence.
READS = (*WRITES, ".gif", ".webp", ".avif", ".heic", ".bmp", ".pgm", ".ppm")

_MOST_PIXELS = 2**26
_LUMA = np.array([0.2126, 0.7152, 0.0722])  # ITU-R BT.709
_PAPER = 0.9  # A border at least this bright is the paper of a drawing.


def read(source: Source) -> Contents:
    """Read a picture's masses, upright and from 0 to 1, with one plane for each page."""
    pages = _pages(source)
    pixels = np.stack([page.numpy().reshape(page.height, page.width, -1) for page in pages])
    # Signed and floating-point pixels are measurements, with no white level.
    measured = pixels.dtype.kind != "u"
    white = 1 if measured else np.iinfo(pixels.dtype).max
    opacity = np.broadcast_to(1.0, pixels.shape[:3])
    if pages[0].hasalpha():
        pixels, opacity = pixels[..., :-1], pixels[..., -1] / white
    if pixels.shape[-1] not in (1, 3):
        raise InputError(f"{source} has {pixels.shape[-1]} channels; save it as grey or RGB")
    shade = (pixels @ _LUMA if pixels.shape[-1] == 3 else pixels[..., 0]) / white

    ink = source.ink
    if ink == "auto":
        ink = "light" if measured else _likely_ink(shade, opacity)
    masses = _masses(shade, opacity, ink)
    return Contents(masses[0] if len(masses) == 1 else masses, ndim=2, ink=ink)


def _pages(source: Source) -> list[Any]:
    import pyvips

    # Given a name, libvips would take brackets in it for options, and cache the file by it.
    encoded = source.path.read_bytes()
    first = pyvips.Image.new_from_buffer(encoded, "", fail_on="truncated")
    check_size((first.height, first.width), source, _MOST_PIXELS)
    check_size((first.get_n_pages(), first.height, first.width), source)
    pages = [first]
    for index in range(1, first.get_n_pages()):
        page = pyvips.Image.new_from_buffer(encoded, "", fail_on="truncated", page=index)
        if (page.height, page.width) != (first.height, first.width):
            raise InputError(f"{source} has pages of different sizes; save them at one size")
        pages.append(page)
    if first.interpretation in ("cmyk", "lab", "labq", "labs"):
        pages = [page.colourspace("srgb") for page in pages]
    return [page.autorot() for page in pages]


def _border_level(planes: np.ndarray) -> float:
    edges = [planes[:, 0], planes[:, -1], planes[:, :, 0], planes[:, :, -1]]
    return float(np.median(np.concatenate(edges, axis=1)))


def _likely_ink(shade: np.ndarray, opacity: np.ndarray) -> Ink:
    if _border_level(opacity) == 0:
        return "opaque"
    paper = _border_level(shade)
    return "dark" if paper >= _PAPER and shade.min() < paper else "light"


def _masses(shade: np.ndarray, opacity: np.ndarray, ink: Ink) -> np.ndarray:
    if ink == "opaque":
        return np.array(opacity)
    if ink == "light":
        return shade * opacity
    # Off-white paper is faint but wide: left in, it could outweigh the drawing.
    paper = _border_level(shade)
    return np.maximum((paper if paper >= _PAPER else 1.0) - shade, 0) * opacity


def write(path: Path, contents: Contents) -> None:
    """Write TIFF pages of the values in float32, or one 16-bit picture scaled to its peak."""
    import pyvips

    values, suffix = contents.values, path.suffix.lower()
    if suffix in TIFF:
        pages = pyvips.Image.new_from_array(values.reshape(-1, values.shape[-1]).astype("f4"))
        path.write_bytes(pages.write_to_buffer(suffix, page_height=values.shape[-2]))
        return
    shade = np.maximum(values, 0) / (values.max() or 1)
    if contents.ink in ("dark", "opaque"):
        shade = 1 - shade
    levels = np.rint(shade * np.iinfo(np.uint16).max).astype(np.uint16)
    picture = pyvips.Image.new_from_array(levels, interpretation="grey16")
    path.write_bytes(picture.write_to_buffer(suffix))
