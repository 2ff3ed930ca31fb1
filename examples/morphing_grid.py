"""A morphing grid.

Entropic barycenters of four shapes, for 25 rows of bilinear weights in one call.
"""

import numpy as np
from matplotlib.figure import Figure

from remblai import entropic

y, x = np.mgrid[-1:1:64j, -1:1:64j]
radius, angle = np.hypot(x, y), np.arctan2(y, x)
shapes = [
    abs(radius - 0.7) < 0.15,
    radius < 0.55 + 0.3 * np.cos(5 * angle + np.pi / 2),
    (np.minimum(abs(x), abs(y)) < 0.18) & (radius < 0.9),
    np.hypot(abs(x) - 0.5, y) < 0.35,
]
sides = np.linspace([1, 0], [0, 1], 5)
frames = entropic.barycenter(shapes, np.kron(sides, sides)).masses
frames /= np.quantile(frames, 0.99, axis=(1, 2), keepdims=True)

figure = Figure(figsize=(6, 6))
axes = figure.add_axes((0, 0, 1, 1))
axes.imshow(np.block([list(row) for row in frames.reshape(5, 5, 64, 64)]), "magma", vmax=1.2)
axes.axis("off")
figure.savefig("morphing_grid.png")
