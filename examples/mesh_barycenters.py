"""Barycenters on a surface.

A bump of mass takes the shortest way along a wavy arch, where a straight path would leave it.
"""

import numpy as np
from matplotlib.tri import Triangulation

from remblai import Mesh, entropic, plot

angle, radius = np.mgrid[0 : np.pi : 90j, 1:2:20j].reshape(2, -1)
vertices = np.c_[radius * np.cos(angle), radius * np.sin(angle), 0.08 * np.sin(10 * angle)]
mesh = Mesh(vertices, Triangulation(angle, radius).triangles)
bumps = [np.exp(-12 * (angle - at) ** 2 - 16 * (radius - 1.5) ** 2) for at in (2.7, 0.45)]

weights = np.linspace([1, 0], [0, 1], 4)
found = entropic.barycenter(mesh.areas * bumps, weights, space=mesh, sharpen=True)

figure = plot.frames(found, space=mesh)
figure.savefig("mesh_barycenters.png")
