"""Distances along a surface.

The bands lie at equal steps from one vertex of a torus. They go round its hole and meet again.
"""

import numpy as np
import trimesh

from remblai import Mesh, flow, plot

torus = trimesh.creation.torus(2, 0.9, 128, 64)
mesh = Mesh(torus.vertices, torus.faces)
start = np.linalg.norm(mesh.vertices - [-2, 0, 0.9], axis=1).argmin()
bands = np.cos(2 * np.pi * flow.geodesic_distances(mesh, start))

figure = plot.measures(mesh.areas * bands, space=mesh, titles=["from above, and from below"])
figure.savefig("geodesics.png")
