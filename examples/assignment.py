"""An assignment sorts colours into a mosaic.

Each of 900 random colours gets one tile, as near as it can to the place that its hue and
saturation point to.
"""

import numpy as np
from matplotlib.colors import rgb_to_hsv
from scipy.spatial.distance import cdist

from remblai import exact, plot

colors = np.random.default_rng(0).random((900, 3))
colors /= colors.max(axis=1, keepdims=True)
hues, saturations, _ = rgb_to_hsv(colors).T
wanted = saturations * np.array([np.sin(2 * np.pi * hues), np.cos(2 * np.pi * hues)])
tiles = np.mgrid[-1:1:30j, -1:1:30j].reshape(2, -1)

chosen = exact.assign(cdist(tiles.T, wanted.T, "sqeuclidean"))

mosaics = np.reshape([colors, colors[chosen]], (2, 30, 30, 3))
figure = plot.measures(*mosaics, titles=["as they came", "assigned"])
figure.savefig("assignment.png")
