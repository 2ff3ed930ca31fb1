"""The path of a density.

The Benamou–Brenier solver finds the path of least kinetic energy from a blob to a ring.
"""

import numpy as np

from remblai import flow, plot

rows, columns = np.indices((96, 96))
blob = np.exp(-(np.hypot(rows - 24, columns - 24) ** 2) / 100)
ring = np.exp(-((np.hypot(rows - 58, columns - 58) - 24) ** 2) / 25)

figure = plot.frames(flow.benamou_brenier(blob, ring, n_frames=25))
figure.savefig("dynamic_transport.png")
