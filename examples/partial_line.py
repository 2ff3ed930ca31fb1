"""Partial assignment on a line.

Each of twelve values gets a partner of its own among thirty. Where they crowd, some must walk past
their nearest neighbours.
"""

import numpy as np
from matplotlib.figure import Figure

from remblai import line

rng = np.random.default_rng(0)
x, y = rng.normal([2.5] * 8 + [7.5] * 4, 0.4), rng.uniform(0, 10, 30)
partners = y[line.partial_assign(x, y)]

figure = Figure(figsize=(9, 2.5), layout="constrained")
axes = figure.subplots()
axes.plot([x, partners], [1, 0], color="grey", linewidth=0.8)
axes.plot(x, np.ones_like(x), "o", y, np.zeros_like(y), "o")
axes.set_yticks([1, 0], ["x", "y"])
figure.savefig("partial_line.png")
