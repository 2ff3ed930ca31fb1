"""The soft minimum and its adjoint on a flat run of whole images, on one thread."""

from typing import Any

import numpy as np

from remblai._core.compile import inlined, step
from remblai.entropic._grid import narrow, wide
from remblai.entropic._grid.strips import count_strips


@inlined
def _image_size(tables: Any) -> int:
    return int(tables.axes[0].length * tables.axes[0].inner)


@step
def softmin(logs: Any, out: Any, tables: Any, scratch: Any) -> None:
    """Set ``out = log(K exp(logs))``."""
    for start in range(0, logs.size, scratch.mantissas.size):
        stop = min(start + scratch.mantissas.size, logs.size)
        if not _narrow_softmin(logs[start:stop], out[start:stop], tables, scratch):
            wide.exponentiate(logs[start:stop], scratch.mantissas, scratch.exponents)
            _wide_convolve(stop - start, tables, scratch)
            wide.take_log(scratch.mantissas, scratch.exponents, out[start:stop])


@step
def adjoint(logs: Any, smoothed: Any, cotangent: Any, out: Any, tables: Any, scratch: Any) -> None:
    """Set ``out = exp(logs) · K(cotangent · exp(−smoothed))``."""
    for start in range(0, logs.size, scratch.mantissas.size):
        part = slice(start, min(start + scratch.mantissas.size, logs.size))
        if not _narrow_adjoint(
            logs[part], smoothed[part], cotangent[part], out[part], tables, scratch
        ):
            wide.divide_by_exp(
                cotangent[part], smoothed[part], scratch.mantissas, scratch.exponents
            )
            _wide_convolve(part.stop - start, tables, scratch)
            wide.multiply_by_exp(scratch.mantissas, scratch.exponents, logs[part], out[part])


@inlined
def _narrow_softmin(logs: Any, out: Any, tables: Any, scratch: Any) -> bool:
    size, shifts = _image_size(tables), scratch.shifts
    for image in range(logs.size // size):
        cells = slice(image * size, (image + 1) * size)
        shifts[image] = narrow.top_octave(logs[cells], 1.0)
        if np.isnan(shifts[image]):
            return False
        narrow.exponentiate(logs[cells], shifts[image], out[cells])
    if not narrow.convolve(out, tables, scratch.narrow_strips):
        return False
    for image in range(logs.size // size):
        if not narrow.take_log(out[image * size : (image + 1) * size], shifts[image]):
            return False
    return True


@inlined
def _narrow_adjoint(
    logs: Any, smoothed: Any, cotangent: Any, out: Any, tables: Any, scratch: Any
) -> bool:
    size, shifts = _image_size(tables), scratch.shifts
    for image in range(logs.size // size):
        cells = slice(image * size, (image + 1) * size)
        octave, shift = (
            narrow.size_octave(cotangent[cells]),
            narrow.top_octave(smoothed[cells], -1.0),
        )
        shifts[image] = octave + shift
        if np.isnan(shifts[image]):
            return False
        narrow.divide_by_exp(cotangent[cells], octave, smoothed[cells], shift, out[cells])
    if not narrow.convolve(out, tables, scratch.narrow_strips):
        return False
    for image in range(logs.size // size):
        cells = slice(image * size, (image + 1) * size)
        if not narrow.multiply_by_exp(out[cells], logs[cells], shifts[image]):
            return False
    return True


@step
def _wide_convolve(size: int, tables: Any, scratch: Any) -> None:
    mantissas, exponents = scratch.mantissas[:size], scratch.exponents[:size]
    for k in range(len(tables.axes)):
        for strip in range(count_strips(mantissas, size, tables.axes[k])):
            wide.convolve_strip(mantissas, exponents, tables, k, strip, scratch)
