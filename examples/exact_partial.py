"""Partial transport ignores outliers.

Each set of points has a clump that the other lacks. Moving 70% of the mass leaves both clumps out.
"""

import numpy as np

from remblai import Cloud, exact, plot

rng = np.random.default_rng(0)
angles = rng.uniform(0, np.pi, (2, 160))
arcs = np.stack([np.cos(angles), np.sin(angles)], axis=-1) + rng.normal(0, 0.04, (2, 160, 2))
source = np.vstack([arcs[0], rng.normal([-1.7, 1.9], 0.08, (40, 2))])
target = np.vstack([1.4 * arcs[1], rng.normal([1.9, 1.9], 0.08, (40, 2))])

figure = plot.transport(exact.partial(Cloud(source), Cloud(target), 0.7))
figure.savefig("exact_partial.png")
