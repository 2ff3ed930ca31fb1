"""A morphing grid.

Entropic barycenters of four shapes, for 25 rows of bilinear weights in one call.
"""

import numpy as np

from remblai import entropic, plot

y, x = np.mgrid[-1:1:64j, -1:1:64j]
radius, angle = np.hypot(x, y), np.arctan2(y, x)
shapes = [
    abs(radius - 0.7) < 0.15,
    radius < 0.55 + 0.3 * np.cos(5 * angle + np.pi / 2),
    (np.minimum(abs(x), abs(y)) < 0.18) & (radius < 0.9),
    np.hypot(abs(x) - 0.5, y) < 0.35,
]
sides = np.linspace([1, 0], [0, 1], 5)
found = entropic.barycenter(shapes, np.kron(sides, sides))

figure = plot.measures(*found.masses, n_columns=5)
figure.savefig("morphing_grid.png")
