"""Entropic transport, with and without a reach.

Balanced transport must serve a distant cluster of outliers. With a reach it leaves them alone.
"""

import numpy as np
from matplotlib.figure import Figure

from remblai import Cloud, entropic

rng = np.random.default_rng(0)
source = rng.normal(0, 0.3, (150, 2))
target = np.r_[rng.normal((1, 0.3), (0.15, 0.4), (130, 2)), rng.normal((-1, 3), 0.1, (20, 2))]

figure = Figure(figsize=(8, 4.5), layout="constrained")
for axes, reach in zip(figure.subplots(1, 2), (None, 0.7), strict=True):
    moves = entropic.transport(Cloud(source), Cloud(target), blur=0.05, reach=reach).map - source
    axes.quiver(*source.T, *moves.T, angles="xy", scale_units="xy", scale=1, width=0.002, alpha=0.5)
    axes.scatter(*source.T, s=8)
    axes.scatter(*target.T, s=8)
    axes.set(title=f"reach = {reach}", aspect="equal", xticks=[], yticks=[])
figure.savefig("sinkhorn_reach.png")
