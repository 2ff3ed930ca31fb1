"""Sliced and Radon barycenters.

A ring turns into a cross: above as clouds of different sizes, and below as images.
"""

import numpy as np

from remblai import Cloud, plot, sliced

x, y = np.indices((128, 128)) / 64 - 1
ring = np.abs(np.hypot(x, y) - 0.7) < 0.15
cross = (np.minimum(abs(x), abs(y)) < 0.15) & (np.maximum(abs(x), abs(y)) < 0.8)
clouds = [Cloud(np.argwhere(shape)) for shape in (ring, cross)]

weights = np.linspace([1, 0], [0, 1], 5)
of_clouds = [sliced.barycenter(clouds, row, n_points=2000) for row in weights]
of_images = [sliced.radon_barycenter([ring, cross], row) for row in weights]

titles = [f"{share:.0%} cross" for share in weights[:, 1]]
figure = plot.measures(*of_clouds, *of_images, titles=titles, n_columns=5)
figure.savefig("sliced_barycenters.png")
