"""Sliced transport, whole and partial.

Balanced transport spreads a cloud over all of the target. Partial transport takes only as many
target points as the source has, and so ignores the far island. Colour follows each point.
"""

import numpy as np
from matplotlib.figure import Figure

from remblai import Cloud, sliced

rng = np.random.default_rng(0)
angles = rng.uniform(0, 2 * np.pi, 2000)
ring = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(1.5, 2, (2000, 1))
target = Cloud(np.vstack([ring, rng.normal([5, 1], 0.3, (600, 2))]))
source = Cloud(rng.uniform(-1, 1, (2000, 2)))
panels = {
    "source": source,
    "balanced": sliced.transport(source, target),
    "partial": sliced.transport(source, target, partial=True),
}

figure = Figure(figsize=(12, 2.6), layout="constrained")
colors = np.arctan2(*source.points.T)
for axes, (title, cloud) in zip(figure.subplots(1, 3), panels.items(), strict=True):
    axes.scatter(*target.points.T, s=4, color="0.8")
    axes.scatter(*cloud.points.T, s=2, c=colors, cmap="hsv")
    axes.set(title=title, aspect=1, xticks=[], yticks=[])
figure.savefig("sliced_transport.png")
