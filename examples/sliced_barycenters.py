"""Sliced and Radon barycenters.

A ring turns into a cross: above as clouds of different sizes, and below as images.
"""

import numpy as np
from matplotlib.figure import Figure

from remblai import Cloud, sliced

x, y = np.indices((128, 128)) / 64 - 1
ring = np.abs(np.hypot(x, y) - 0.7) < 0.15
cross = (np.minimum(abs(x), abs(y)) < 0.15) & (np.maximum(abs(x), abs(y)) < 0.8)
clouds = [Cloud(np.argwhere(shape)) for shape in (ring, cross)]

figure = Figure(figsize=(12, 5), layout="constrained")
for (top, bottom), share in zip(figure.subplots(2, 5).T, np.linspace(0, 1, 5), strict=True):
    weights = [1 - share, share]
    top.plot(*sliced.barycenter(clouds, weights, n_points=2000).points.T, ".", markersize=2)
    top.set(title=f"{share:.0%} cross", xlim=(0, 128), ylim=(0, 128), aspect=1)
    bottom.imshow(sliced.radon_barycenter([ring, cross], weights).masses, cmap="magma")
    for axes in (top, bottom):
        axes.set(xticks=[], yticks=[])
figure.savefig("sliced_barycenters.png")
