"""Barycenters on a line.

They average quantiles, in closed form, so a peak slides and splits where a blend would fade.
"""

import numpy as np

from remblai import line, plot

x = np.arange(200)
peak, steps = np.exp(-((x - 25) ** 2) / 50), (abs(x - 130) < 10) | (abs(x - 175) < 10)

figure = plot.frames(line.barycenter([peak, steps], np.linspace([1, 0], [0, 1], 5)))
figure.savefig("line_barycenters.png")
