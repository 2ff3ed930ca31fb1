"""Complete a shape from its barycentric coordinates.

A blend of three silhouettes loses a corner. The weights are found from what is left, and their
barycenter fills the gap.
"""

import numpy as np

from remblai import entropic, learn, plot

y, x = np.indices((48, 48)) - 23.5
ring = abs(np.hypot(x, y) - 15) < 4
cross = (np.minimum(abs(x), abs(y)) < 4) & (np.maximum(abs(x), abs(y)) < 19)
triangle = (abs(x) < (y + 18) / 2) & (y < 16)
atoms = np.stack([ring, cross, triangle])

blend = entropic.barycenter(atoms, [0.5, 0.2, 0.3]).masses
target = np.ma.masked_array(blend, (x > -2) & (y < 3))
found = learn.coordinates(target, atoms)
figure = plot.coordinates(found, target, atoms)
figure.savefig("coordinates.png")
