"""Partial transport cuts the cells by discs.

The sites take 40% of the square. Crowded ones press their cells together like bubbles.
"""

import numpy as np

from remblai import plot, semidiscrete

sites = np.random.default_rng(0).normal(0.5, 0.17, (100, 2))

figure = plot.diagram(semidiscrete.transport(None, sites, share=0.4))
figure.savefig("partial_cells.png")
