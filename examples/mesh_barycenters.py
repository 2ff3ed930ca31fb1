"""Barycenters on a surface.

A bump of mass travels over a curved sheet, along the surface, on the mesh's heat kernel.
"""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from remblai import Mesh, entropic

x, y = np.mgrid[0:1:40j, 0:1:40j].reshape(2, -1)
z = 0.15 * np.sin(2 * np.pi * x) * np.cos(np.pi * y)
mesh = Mesh(np.c_[x, y, z], Triangulation(x, y).triangles)
ends = [np.exp(-((x - at) ** 2 + (y - at) ** 2) / 0.015) * mesh.areas for at in (0.25, 0.75)]
frames = entropic.barycenter(ends, np.linspace([1, 0], [0, 1], 4), space=mesh, sharpen=True).masses

figure = Figure(figsize=(10, 2.8), layout="constrained")
for axes, masses in zip(
    figure.subplots(1, 4, subplot_kw={"projection": "3d"}), frames, strict=True
):
    surface = axes.plot_trisurf(x, y, z, triangles=mesh.faces, cmap="viridis")
    surface.set_array((masses / mesh.areas)[mesh.faces].mean(axis=1))
    surface.autoscale()
    axes.set_box_aspect((1, 1, 0.3))
    axes.view_init(50, -60)
    axes.axis("off")
figure.savefig("mesh_barycenters.png")
