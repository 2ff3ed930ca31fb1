"""A lit sphere in 5,000 dots.

Each dot stands for the same amount of ink, so their spacing alone carries the shading.
"""

import numpy as np

from remblai import apps, plot

y, x = (np.indices((300, 300)) - 149.5) / 135
z = np.sqrt(np.maximum(1 - x**2 - y**2, 0))
shades = np.where(z > 0, 0.3 + 0.68 * np.maximum(0.7 * z - 0.5 * x - 0.5 * y, 0), 1)

figure = plot.stipple(apps.stipple.dots(shades, 5000))
figure.savefig("stipple.png")
