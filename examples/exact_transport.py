"""Exact transport between two images.

A ring moves onto two blobs. The plan is sparse, and its duality gap proves it optimal.
"""

import numpy as np

from remblai import exact, plot

y, x = np.indices((96, 96))
ring = np.exp(-((np.hypot(x - 48, y - 48) - 30) ** 2) / 18)
blobs = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 72) for a, b in [(34, 40), (62, 56)])

result = exact.transport(ring, blobs)
print(f"W2 = {result.distance:.6f} pixels, duality gap {result.gap:.1e}")
figure = plot.transport(result)
figure.savefig("exact_transport.png")
