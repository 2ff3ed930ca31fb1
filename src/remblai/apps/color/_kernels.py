"""The loops over pixels. Colours are float32 planes shaped (3, n).

A lattice is shaped (side, side, side, channels) and spans a `box`, whose two rows are its lowest
colour and its widths. Colours outside the box count as the nearest within.
"""

import numpy as np

from remblai._core.compile import compiled, inlined

_ZERO, _QUARTER, _ONE = np.float32(0), np.float32(0.25), np.float32(1)


@inlined
def _cell(value: float, box: np.ndarray, axis: int, side: int) -> tuple[int, float]:
    """Return the node below a value, and how far the value is towards the next."""
    place = min(max((value - box[0, axis]) / box[1, axis], _ZERO), _ONE) * np.float32(side - 1)
    node = min(int(place), side - 2)
    return node, place - np.float32(node)  # type: ignore[return-value]


@inlined
def _between(flat: np.ndarray, at: int, stride: int, part: float) -> float:
    near = flat[np.uint64(at)]
    return near + part * (flat[np.uint64(at + stride)] - near)


@compiled
def look_up(
    flat: np.ndarray, side: int, box: np.ndarray, colours: np.ndarray, out: np.ndarray
) -> None:
    """Interpolate a flattened lattice of three channels, trilinearly."""
    row, plane = 3 * side, 3 * side * side
    for i in range(colours.shape[1]):
        r, red = _cell(colours[0, i], box, 0, side)
        g, green = _cell(colours[1, i], box, 1, side)
        b, blue = _cell(colours[2, i], box, 2, side)
        for channel in range(3):
            at = r * plane + g * row + 3 * b + channel
            low, high = _between(flat, at, 3, blue), _between(flat, at + plane, 3, blue)
            low += green * (_between(flat, at + row, 3, blue) - low)
            high += green * (_between(flat, at + plane + row, 3, blue) - high)
            out[channel, i] = low + red * (high - low)


@compiled
def scatter(values: np.ndarray, box: np.ndarray, colours: np.ndarray, lattice: np.ndarray) -> None:
    """Share each colour's column of `values` among the eight nodes around it."""
    side = len(lattice)
    for i in range(colours.shape[1]):
        r, red = _cell(colours[0, i], box, 0, side)
        g, green = _cell(colours[1, i], box, 1, side)
        b, blue = _cell(colours[2, i], box, 2, side)
        for corner in range(8):
            dr, dg, db = corner >> 2, corner >> 1 & 1, corner & 1
            share = (red if dr else 1 - red) * (green if dg else 1 - green)
            share *= blue if db else 1 - blue
            for channel in range(len(values)):
                lattice[r + dr, g + dg, b + db, channel] += share * values[channel, i]


@compiled
def exchange(
    guide: np.ndarray, gap: int, edge: float, values: np.ndarray, scratch: np.ndarray
) -> None:
    """Mix the values of all pixels `gap` apart, unless their guide colours differ by `edge`."""
    count, steepness = guide.shape[1] - gap, np.float32(1 / edge**2)
    weights, flows = scratch[0], scratch[1]
    red, green, blue = guide[0], guide[1], guide[2]
    far_red, far_green, far_blue = red[gap:], green[gap:], blue[gap:]
    for i in range(count):
        r, g, b = far_red[i] - red[i], far_green[i] - green[i], far_blue[i] - blue[i]
        likeness = _ONE - steepness * (r * r + g * g + b * b)
        weights[i] = _QUARTER * likeness * likeness if likeness > _ZERO else _ZERO
    for channel in range(3):
        near, far = values[channel], values[channel, gap:]
        for i in range(count):
            flows[i] = weights[i] * (far[i] - near[i])
        for i in range(count):
            near[i] += flows[i]
        for i in range(count):
            far[i] -= flows[i]
