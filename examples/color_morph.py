"""A morphing grid in colour.

Four shapes stand at the corners, and each cell is their barycenter for its own weights. The mass
moves, and takes its colour along.
"""

import numpy as np
from matplotlib.figure import Figure

from remblai.apps import blend

y, x = np.mgrid[-1:1:48j, -1:1:48j]
radius = np.hypot(x, y)
shapes = [
    radius < 0.55,
    np.maximum(abs(x), abs(y)) < 0.6,
    (y < 0.7) & (2 * abs(x) < y + 0.9),
    (radius > 0.55) & (radius < 0.85),
]
colours = np.array([(0.9, 0.1, 0.1), (1.0, 0.8, 0.0), (0.2, 0.4, 0.9), (0.0, 0.6, 0.3)])
inks = np.array(shapes)[..., None] * (1 - colours[:, None, None])  # Darkness, on white paper.

cells = blend.barycenter(inks, blend.grid_weights(4, side=5)).masses

figure = Figure(figsize=(5, 5), layout="constrained")
for axes, cell in zip(figure.subplots(5, 5).flat, cells, strict=True):
    axes.imshow(np.clip(1 - cell, 0, 1))
    axes.set_axis_off()
figure.savefig("color_morph.png")
