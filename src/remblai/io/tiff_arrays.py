"""TIFF files that hold arrays, as Python, ImageJ and microscopes save them, through tifffile.

libvips refuses float64, takes a stack of three planes for RGB, and runs time and depth together.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from remblai._core.errors import InputError
from remblai.io.contents import Source, check_size, shape_text


def read(source: Source) -> np.ndarray | None:
    """Return the values shaped (*planes, h, w, channels), or None for an ordinary picture."""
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
    values = values * np.uint8(255) if values.dtype == bool else values
    values = values if axes.endswith("S") else values[..., None]
    planes = [length for length in values.shape[:-3] if length > 1]
    return values.reshape(*(planes or [1]), *values.shape[-3:])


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
