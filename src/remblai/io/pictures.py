"""Bytes to pixels and back, through libvips, and through Pillow for the formats that it lacks."""

from pathlib import Path
from typing import Any

import numpy as np

from remblai._core.errors import InputError
from remblai.io.contents import Source, check_size

TIFF = (".tif", ".tiff")
DEEP = (".png", *TIFF)
"""The formats that hold 16 bits."""
WRITES = (".png", ".jpg", ".jpeg", *TIFF, ".webp")
_BY_PILLOW = (".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".tga")
# Not every libvips decodes HEIC, but a folder's pictures must never be skipped in silence.
READS = (*WRITES, ".jfif", ".gif", ".avif", ".heic", *_BY_PILLOW)

_MOST_PIXELS = 2**27
_JPEG = {"Q": 95, "background": 255}
# libvips's default, level 6, takes three times as long for a photo that is a tenth smaller.
_OPTIONS = {
    ".png": {"compression": 2, "filter": "up"},
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": {"Q": 95},
}


def check_pixels(height: int, width: int, source: Source) -> None:
    """Refuse a picture from the size in its header, before it is decompressed."""
    check_size((height, width), source, _MOST_PIXELS)


def read_pages(source: Source, first_only: bool = False) -> tuple[list[np.ndarray], bytes | None]:
    """Return each page upright, as grey or RGB shaped (h, w, channels), and their ICC profile."""
    if source.path.suffix.lower() in _BY_PILLOW:
        return [np.atleast_3d(_read_with_pillow(source))], None
    import pyvips

    # Given a name, libvips would take brackets in it for options, and cache the file by it.
    encoded = source.path.read_bytes()
    pages = [pyvips.Image.new_from_buffer(encoded, "", fail_on="truncated")]
    size, count = (pages[0].height, pages[0].width), 1 if first_only else pages[0].get_n_pages()
    check_pixels(*size, source)
    check_size((count, *size, pages[0].bands), source, 4 * _MOST_PIXELS)
    for index in range(1, count):
        pages.append(pyvips.Image.new_from_buffer(encoded, "", fail_on="truncated", page=index))
        if (pages[-1].height, pages[-1].width) != size:
            raise InputError(f"{source} has pages of different sizes; save them at one size")
    profile = pages[0].get("icc-profile-data") if pages[0].get_typeof("icc-profile-data") else None
    if pages[0].interpretation in ("cmyk", "lab", "labq", "labs"):
        pages, profile = [page.colourspace("srgb") for page in pages], None
    # Editors often leave a colour profile on a picture that they have made grey.
    if profile and profile[16:20] != (b"GRAY" if pages[0].bands < 3 else b"RGB "):
        profile = None
    upright = [page.autorot() for page in pages]
    return [page.numpy().reshape(page.height, page.width, -1) for page in upright], profile


def _read_with_pillow(source: Source) -> np.ndarray:
    from PIL import Image

    with Image.open(source.path) as picture:
        check_pixels(picture.height, picture.width, source)
        if picture.mode.startswith("I"):
            return np.array(picture, np.uint16)
        return np.array(picture.convert({"1": "L", "P": "RGB"}.get(picture.mode)))


def from_pixels(bands: np.ndarray, profile: bytes | None = None) -> Any:
    """Return a libvips image of grey or RGB pixels, with or without alpha."""
    import pyvips

    kinds = {1: ("b-w", "srgb"), 2: ("grey16", "rgb16"), 4: ("b-w", "scrgb")}[bands.itemsize]
    is_colour = bands.ndim == 3 and bands.shape[-1] > 2
    image = pyvips.Image.new_from_array(bands, interpretation=kinds[is_colour]).copy()
    if profile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    return image


def write(path: Path, bands: np.ndarray, profile: bytes | None = None, **options: Any) -> None:
    """Write pixels in the format that the name asks for."""
    suffix = path.suffix.lower()
    image = from_pixels(bands, profile)
    path.write_bytes(image.write_to_buffer(suffix, **_OPTIONS.get(suffix, {}), **options))
