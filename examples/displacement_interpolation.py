"""Interpolating a signed function.

Peaks travel to peaks and troughs to troughs, where a linear blend would fade them in place.
"""

import numpy as np

from remblai import lagrangian, plot

rows, columns = np.indices((64, 64))


def bump(row, column, width):
    return np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (2 * width**2))


source = bump(14, 14, 4) - bump(50, 16, 4)
target = bump(14, 50, 3) + bump(34, 30, 3) - bump(48, 48, 6)

figure = plot.frames(lagrangian.interpolate(source, target, np.linspace(0, 1, 5)))
figure.savefig("displacement_interpolation.png")
