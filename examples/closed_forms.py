"""Closed forms: the line and Gaussians.

On the line a barycenter averages quantiles, so peaks slide. Between Gaussians it stays Gaussian,
even on the way to one that is flat.
"""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from remblai import Gaussian, gaussian, line

times = np.linspace(0, 1, 7)
x = np.arange(200)
signals = [np.exp(-((x - 25) ** 2) / 50), 1.0 * (abs(x - 130) < 10) + (abs(x - 175) < 10)]
between = line.barycenter(signals, np.column_stack([1 - times, times])).masses
path = gaussian.transport(
    Gaussian([0, 0], [[1, 0.8], [0.8, 1]]), Gaussian([9, 0], [[1, -2], [-2, 4]])
)

figure = Figure(figsize=(11, 4), layout="constrained")
left, right = figure.subplots(1, 2)
angles = np.linspace(0, 2 * np.pi, 100)
for time, masses in zip(times, between, strict=True):
    colour, now = colormaps["viridis"](time), path.at(time)
    left.plot(masses, color=colour)
    circle = np.array([np.cos(angles), np.sin(angles)])[: now.factor.shape[1]]
    right.plot(*(now.mean[:, None] + now.factor @ circle), color=colour)
right.set_aspect("equal", "datalim")
figure.savefig("closed_forms.png")
