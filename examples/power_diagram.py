"""Semi-discrete transport shares a ring among sites.

Every cell holds the same mass of the ring, and a line joins its centroid to its site.
"""

import numpy as np

from remblai import plot, semidiscrete

radii = np.hypot(*(np.indices((100, 100)) - 49.5))
ring = np.exp(-(((radii - 35) / 8) ** 2))
sites = np.random.default_rng(0).normal(49.5, 10, (120, 2))

figure = plot.diagram(semidiscrete.transport(ring, sites))
figure.savefig("power_diagram.png")
