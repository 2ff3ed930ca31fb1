"""A centroidal Voronoi tessellation of a hexagon.

Each site is the centroid of its cell, and the cells are small where the density is high.
"""

import numpy as np

from remblai import plot, semidiscrete

density = np.exp(-np.hypot(*(np.indices((100, 100)) - 49.5)) / 10)
angles = np.arange(6) * np.pi / 3
hexagon = 49.5 + 49 * np.column_stack([np.sin(angles), np.cos(angles)])

figure = plot.diagram(semidiscrete.quantize(density, 300, domain=hexagon))
figure.savefig("centroidal_voronoi.png")
