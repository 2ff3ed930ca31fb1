"""An auction on a matrix of costs.

Sixty towns bid for the stock of five depots, whose areas show how much each holds. The small ones
run out, so some towns must pass them by.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

from remblai import CostMatrix, exact

rng = np.random.default_rng(0)
towns = rng.uniform(-1, 1, (60, 2))
depots = np.array([[-0.8, 0.7], [-0.7, -0.6], [-0.2, 0.1], [0.3, 0.8], [0.7, -0.4]])
distances = CostMatrix(cdist(towns, depots))

plan = exact.auction(np.ones(60), [5, 10, 20, 10, 15], space=distances).plan.to_dense()

figure = Figure(figsize=(6, 6), layout="constrained")
axes = figure.subplots()
for town, depot in np.argwhere(plan):
    axes.plot(*np.transpose([towns[town], depots[depot]]), ".-", color=f"C{depot}", linewidth=0.7)
axes.scatter(*depots.T, 1000 * plan.sum(axis=0), "black", marker="s", zorder=3)
axes.set(aspect="equal", xticks=[], yticks=[])
figure.savefig("auction.png")
