"""Entropic transport, with and without a reach.

Balanced transport must serve a distant cluster of outliers. With a reach they get next to nothing.
Each line is as dark as the mass that it carries.
"""

import numpy as np
from matplotlib.figure import Figure

from remblai import Cloud, entropic

rng = np.random.default_rng(0)
source = rng.normal(0, 0.3, (150, 2))
target = np.r_[rng.normal((1, 0.3), (0.15, 0.4), (130, 2)), rng.normal((-1.6, 2.2), 0.1, (20, 2))]

figure = Figure(figsize=(10, 5.5), layout="constrained")
for axes, reach in zip(figure.subplots(1, 2), (None, 0.8), strict=True):
    result = entropic.transport(Cloud(source), Cloud(target), blur=0.05, reach=reach)
    sent = result.plan.apply(np.ones(len(target)))
    for start, end, share in zip(source, result.map, sent / sent.max(), strict=True):
        axes.plot(*np.transpose([start, end]), color="black", linewidth=0.5, alpha=0.7 * share)
    axes.scatter(*source.T, s=8, zorder=3, label="source")
    axes.scatter(*target.T, s=8, zorder=3, label="target")
    axes.set(title=f"reach = {reach}", aspect="equal", xticks=[], yticks=[])
axes.legend()
figure.savefig("sinkhorn_reach.png")
