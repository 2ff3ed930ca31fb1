"""The narrow tier: plain numbers, scaled by one power of two for each image.

Each function that can fail returns whether its result is exact to rounding.
"""

from typing import Any

import numpy as np

from remblai._core.compile import inlined, step
from remblai._numerics.exponents import LOG2, power_of_two, scaled_log, split_exp
from remblai._numerics.lane_memory import load, load_some, peek, splat, store, store_some, width
from remblai._numerics.lanes import any_above, largest, maximum, minimum, nearest_integer
from remblai.entropic._grid.strips import add_rows, count_strips, gather, locate, scatter
from remblai.entropic._grid.tables import ROWS

_HEADROOM = 34
"""Octaves left above the largest input, for sums over up to 2^32 cells."""


@inlined
def _safe_floor(values: Any) -> float:
    """Return the size above which all that underflow took from a sum is below its rounding."""
    return float(np.finfo(values.dtype).tiny / np.finfo(values.dtype).eps * 1024)


@step
def top_octave(logs: Any, sign: float) -> float:
    """Return the shift that puts exp(sign · logs) near the top of the type's range.

    It is NaN if the values are too far apart to be worth a try.
    """
    top, depth = splat(logs, -np.inf), splat(logs, -np.inf)
    for at in range(0, logs.size, width(logs)):
        values = load_some(logs, at, logs.size - at, np.nan) * sign
        top, depth = maximum(values, top), maximum(values * -1.0, depth)
    highest, lowest, info = largest(top), -largest(depth), np.finfo(logs.dtype)
    too_wide = lowest > -np.inf and highest - lowest > 2 * info.maxexp * LOG2
    if too_wide or not abs(highest) * info.eps < 1e-3:
        return np.nan
    return float(np.rint(highest / LOG2) - info.maxexp + _HEADROOM)


@step
def exponentiate(logs: Any, shift: float, out: Any) -> None:
    """Set ``out = exp(logs) / 2^shift``."""
    for at in range(0, logs.size, width(logs)):
        mantissa, exponent = split_exp(load_some(logs, at, logs.size - at, 0.0))
        store_some(out, at, logs.size - at, mantissa * power_of_two(exponent - shift))


@step
def take_log(values: Any, shift: float) -> bool:
    """Set ``values = log(values · 2^shift)``."""
    least = splat(values, np.inf)
    for at in range(0, values.size, width(values)):
        sums = load_some(values, at, values.size - at, 1.0)
        least = minimum(least, sums)
        store_some(values, at, values.size - at, scaled_log(sums, shift))
    return not any_above(_safe_floor(values), least)


@step
def size_octave(values: Any) -> float:
    """Return a whole k with 2^k at least the largest size, or NaN if 2^−k is out of range."""
    top = splat(values, 0.0)
    for at in range(0, values.size, width(values)):
        top = maximum(abs(load_some(values, at, values.size - at, 0.0)), top)
    octave = np.ceil(np.log2(largest(top)))
    return float(octave) if abs(octave) < np.finfo(values.dtype).maxexp - 2 else np.nan


@step
def divide_by_exp(values: Any, octave: float, logs: Any, shift: float, out: Any) -> None:
    """Set ``out = (values / 2^octave) · (exp(−logs) / 2^shift)``."""
    unit = power_of_two(splat(values, -octave))
    for at in range(0, logs.size, width(logs)):
        count = logs.size - at
        mantissa, exponent = split_exp(load_some(logs, at, count, 0.0) * -1.0)
        scaled = load_some(values, at, count, 0.0) * unit * mantissa
        store_some(out, at, count, scaled * power_of_two(exponent - shift))


@step
def multiply_by_exp(values: Any, logs: Any, shift: float) -> bool:
    """Set ``values = values · exp(logs) · 2^shift``."""
    least, most, info = splat(values, np.inf), splat(values, 0.0), np.finfo(values.dtype)
    for at in range(0, logs.size, width(logs)):
        count = logs.size - at
        sums = load_some(values, at, count, 1.0)
        mantissa, exponent = split_exp(load_some(logs, at, count, -np.inf))
        # The factor may be out of range where the product is not, so it goes on in halves.
        exponent = minimum(maximum(exponent + shift, -4 * info.maxexp), 2 * info.maxexp - 4)
        half = nearest_integer(exponent * 0.5)
        products = sums * mantissa * power_of_two(half) * power_of_two(exponent - half)
        least, most = minimum(least, abs(sums)), maximum(most, abs(products))
        store_some(values, at, count, products)
    return not (any_above(_safe_floor(values), least) or any_above(most, ceiling(values)))


@inlined
def ceiling(values: Any) -> float:
    """Return the largest size of an adjoint's result, which leaves room to add many."""
    return float(np.finfo(values.dtype).max * 2.0**-_HEADROOM)


@step
def convolve(field: Any, tables: Any, strips: Any) -> bool:
    """Convolve images along all their axes, in place."""
    inputs, outputs = strips[0], strips[1]
    for k in range(len(tables.axes)):
        axis = tables.axes[k]
        for strip in range(count_strips(field, field.size, axis)):
            start, n_lines = locate(field, field.size, axis, strip)
            gather(field, start, n_lines, axis, inputs, 0.0)
            if not _convolve_strip(strips, axis, tables.taps[k], tables.tails[k]):
                return False
            scatter(outputs, field, start, n_lines, axis)
    return True


@inlined
def _bound_tails(inputs: Any, n_rows: int, decay: float, above: Any, below: Any) -> None:
    """Sum the sizes up to each row and from it on, fading as slowly as distant taps ever do."""
    lanes = width(inputs)
    downward = upward = splat(inputs, 0.0)
    for row in range(n_rows):
        at, mirrored = row * lanes, (n_rows - 1 - row) * lanes
        downward = downward * decay + abs(load(inputs, at))
        upward = upward * decay + abs(load(inputs, mirrored))
        store(above, at, downward)
        store(below, mirrored, upward)


@step
def _convolve_strip(strips: Any, axis: Any, taps: Any, tails: Any) -> bool:
    """Sum each four outputs over a window that grows until what lies outside it is negligible.

    Rows above a window weigh most in its first output and rows below it in its last, because the
    Gaussian is totally positive; so only those two outputs are tested.
    """
    inputs, outputs, above, below = strips[0], strips[1], strips[2], strips[3]
    length, pad, reach, limit, zero = axis.length, axis.pad, axis.reach, axis.limit, axis.zero
    lanes, n_rows = width(inputs), length + 2 * pad
    _bound_tails(inputs, n_rows, axis.decay, above, below)
    nothing = splat(inputs, 0.0)
    for output in range(0, length, ROWS):
        row = output + pad
        at = zero + row
        first, stop = max(row - reach, 0), min(row + ROWS + reach, n_rows)
        sums = add_rows((nothing, nothing, nothing, nothing), inputs, first, stop, taps, at, -1)
        while first > 0 and any_above(
            load(above, (first - 1) * lanes) * peek(tails, at - first + 1), abs(sums[0])
        ):
            first -= 1
            sums = add_rows(sums, inputs, first, first + 1, taps, at, -1)
        while stop < n_rows and any_above(
            load(below, stop * lanes) * peek(tails, at + ROWS - 1 - stop), abs(sums[3])
        ):
            sums = add_rows(sums, inputs, stop, stop + 1, taps, at, -1)
            stop += 1
        if max(row + ROWS - 1 - first, stop - 1 - row) > limit:
            return False
        store(outputs, output * lanes, sums[0])
        store(outputs, (output + 1) * lanes, sums[1])
        store(outputs, (output + 2) * lanes, sums[2])
        store(outputs, (output + 3) * lanes, sums[3])
    return True
