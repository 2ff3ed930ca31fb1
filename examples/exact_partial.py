"""Partial transport ignores outliers.

Each set of points has a clump that the other lacks. Moving 75% of the mass leaves both clumps out.
"""

import numpy as np

from remblai import Cloud, exact, plot

rng = np.random.default_rng(0)
angles = rng.uniform(0, np.pi, (2, 160))
arcs = np.stack([np.cos(angles), np.sin(angles)], axis=-1) + rng.normal(0, 0.04, (2, 160, 2))
source = np.vstack([arcs[0], rng.normal([-1.4, 1.6], 0.08, (40, 2))])
target = np.vstack([1.4 * arcs[1], rng.normal([1.2, -0.8], 0.08, (40, 2))])

figure = plot.transport(exact.partial(Cloud(source), Cloud(target), 0.75))
figure.axes[0].plot(*np.vstack([source[160:], target[160:]]).T, "x", color="grey", markersize=3)
figure.savefig("exact_partial.png")
