"""TIFF files that hold arrays, as Python, ImageJ and microscopes save them, through tifffile.

libvips refuses float64, takes a stack of three planes for RGB, and runs time and depth together.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from remblai._core.errors import InputError
from remblai.io.contents import Contents, Source, check_size, shape_text

# ImageJ gives any scan or photo these units, from a resolution that is meant for printing.
_NO_CALIBRATION = (None, "pixel", "pixels", "inch", "cm")
_MICRONS = {"Å": 1e-4, "nm": 1e-3, "mm": 1e3}


def read(source: Source) -> Contents | None:
    """Return values shaped (*planes, h, w, channels), or None for an ordinary picture."""
    import tifffile

    with _strictly(), tifffile.TiffFile(source.path) as file:
        check_size((len(file.pages), *file.pages.first.shape[:2]), source)
        if not (
            file.is_shaped or file.is_imagej or file.is_ome or file.pages.first.bitspersample > 32
        ):
            return None
        series: Any = file.series
        shape, axes = series[0].shape, series[0].axes
        if any(other.shape != shape for other in series):
            raise InputError(f"{source} has pages of different sizes; save them at one size")
        if "C" in axes and len(axes) > 3:
            raise InputError(f"{source} is {shape_text(shape)} along {axes}; save one channel (C)")
        check_size((len(series), *shape), source)
        values = np.stack([part.asarray() for part in series])
        spacing = _spacing(file, "ZYX" if "Z" in axes else "YX")
    values = values * np.uint8(255) if values.dtype == bool else values
    values = values if axes.endswith("S") else values[..., None]
    planes = [length for length in values.shape[:-3] if length > 1]
    return Contents(values.reshape(*(planes or [1]), *values.shape[-3:]), spacing=spacing)


def _spacing(file: Any, axes: str) -> tuple[float, ...] | None:
    """Return the cells' sizes in a calibrated ImageJ or OME file, in the unit of its x axis."""
    from xml.etree import ElementTree

    if file.is_ome:
        tags: Any = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
        sizes = [tags.get(f"PhysicalSize{axis}") for axis in axes]
        units = [tags.get(f"PhysicalSize{axis}Unit") for axis in axes]
    elif (tags := file.imagej_metadata or {}).get("unit") not in _NO_CALIBRATION:
        across, down = file.pages.first.resolution
        sizes = [tags.get("spacing", 1), 1 / down, 1 / across][-len(axes) :]
        units = [tags.get(f"{axis.lower()}unit", tags["unit"]) for axis in axes]
    else:
        return None
    if None in sizes:
        return None
    scales = [_MICRONS.get(unit, 1) / _MICRONS.get(units[-1], 1) for unit in units]
    return tuple(abs(float(size)) * scale for size, scale in zip(sizes, scales, strict=True))


def count_pages(path: Path) -> int:
    """Count the pages that are not thumbnails, which scanners and editors append."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        return sum(not page.keyframe.is_reduced for page in file.pages) or 1


def write(path: Path, contents: Contents) -> None:
    """Write an image, a volume or a series of them in float32, as ImageJ does."""
    import tifffile

    values, ndim = contents.values, contents.ndim or 2
    depth, down, across = (1, 1, 1, *(contents.spacing or ()))[-3:]
    metadata = {"axes": "T" * (values.ndim - ndim) + "ZYX"[-ndim:], "spacing": depth}
    metadata["unit"] = "pixel" if depth == down == across == 1 else "unit"
    resolution = (1 / across, 1 / down)
    tifffile.imwrite(
        path, values.astype(np.float32), imagej=True, resolution=resolution, metadata=metadata
    )


@contextmanager
def _strictly() -> Iterator[None]:
    """Raise what tifffile only logs, as when a stack is cut short and its last pages are lost."""
    messages = []

    def keep(record: logging.LogRecord) -> bool:
        messages.append(record.getMessage())
        return False

    logging.getLogger("tifffile").addFilter(keep)
    try:
        yield
    finally:
        logging.getLogger("tifffile").removeFilter(keep)
        for message in messages:
            if "offset" in message or "corrupted" in message:
                raise ValueError(f"some of its pages are missing ({message})")
