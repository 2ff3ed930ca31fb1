"""The Monge map between two shapes.

The back-and-forth method finds where each cell of a disc goes to fill a cross.
"""

import numpy as np

from remblai import flow, plot

rows, columns = np.abs(np.indices((256, 256)) - 127.5)
disc = np.hypot(rows, columns) < 80
cross = (np.maximum(rows, columns) < 115) & (np.minimum(rows, columns) < 32)

figure = plot.monge_map(flow.back_and_forth(disc, cross), disc, cross)
figure.savefig("monge_map.png")
