"""A morph between two sets of points.

Each point of a square travels straight to its partner on a spiral, and no two paths collide.
"""

import numpy as np

from remblai import Cloud, apps, plot

rng = np.random.default_rng(0)
turns = 14 * np.sqrt(rng.random((2500, 1)))
spiral = turns * np.hstack([np.cos(turns), np.sin(turns)]) + rng.normal(0, 0.3, (2500, 2))
square = np.argwhere(np.ones((50, 50))) / 2.5 - 10

figure = plot.frames(apps.morph.clouds(Cloud(square), Cloud(spiral), np.linspace(0, 1, 4)))
figure.savefig("cloud_morph.png")
