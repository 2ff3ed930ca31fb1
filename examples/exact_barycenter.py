"""The exact barycenter of three outlines.

Multi-marginal transport joins a point of each outline in triples, whose means are the barycenter.
"""

import numpy as np
from matplotlib.figure import Figure

from remblai import Cloud, exact

angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
circle = np.column_stack([np.cos(angles), np.sin(angles)])
outlines = [
    circle * [1.4, 0.6],
    circle / np.abs(circle).max(axis=1, keepdims=True) + [6, 0],
    circle * (1 + 0.4 * np.cos(5 * angles))[:, None] + [3, 5],
]
found = exact.barycenter([Cloud(points) for points in outlines])

figure = Figure(figsize=(6, 5.5), layout="constrained")
axes = figure.subplots()
for index, points in enumerate(outlines):
    axes.plot(*points.T, ".", label=f"outline {index}")
axes.scatter(*found.points.T, 900 * found.masses, "black", label="barycenter")
axes.legend()
axes.set(aspect="equal", xticks=[], yticks=[])
figure.savefig("exact_barycenter.png")
