"""The earth mover's distance on a torus.

Mass leaves the blue patch for the red one by the shortest ways along the surface. The torus is
seen from above and from below.
"""

import numpy as np
import trimesh

from remblai import Mesh, flow, plot

torus = trimesh.creation.torus(2, 0.9, 96, 48)
mesh = Mesh(torus.vertices, torus.faces)
source, target = (
    mesh.areas * np.exp(-((mesh.vertices - centre) ** 2).sum(axis=1) / 0.4)
    for centre in ([-2, 0.1, 0.9], [2.4, 0, 0.8])
)

figure = plot.flux(flow.beckmann(source, target, space=mesh))
figure.savefig("surface_flux.png")
