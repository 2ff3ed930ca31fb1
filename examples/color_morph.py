"""A morphing grid in colour.

Four shapes stand at the corners, and each cell is their barycenter for its own weights. The mass
moves, and takes its colour along.
"""

import numpy as np

from remblai import plot
from remblai.apps import blend

y, x = np.mgrid[-1:1:64j, -1:1:64j]
radius = np.hypot(x, y)
shapes = [
    radius < 0.55,
    np.maximum(abs(x), abs(y)) < 0.6,
    (y < 0.7) & (2 * abs(x) < y + 0.9),
    (radius > 0.55) & (radius < 0.85),
]
colors = np.array([(0.9, 0.1, 0.1), (1.0, 0.8, 0.0), (0.2, 0.4, 0.9), (0.0, 0.6, 0.3)])
inks = np.array(shapes)[..., None] * (1 - colors[:, None, None])  # Darkness, on white paper.

cells = blend.barycenter(inks, blend.grid_weights(4, side=5)).masses

figure = plot.measures(*1 - cells, n_columns=5)
figure.savefig("color_morph.png")
