"""A morph between two pictures.

All channels follow one Monge map, so a moon's light gathers into two stars and changes colour on
the way.
"""

import numpy as np

from remblai import apps, plot

y, x = np.mgrid[-1:1:160j, -1:1:160j]


def star(across, down):
    radius, angle = np.hypot(x - across, y - down), np.arctan2(x - across, down - y)
    return (radius < 0.33 + 0.13 * np.cos(5 * angle))[..., None]


moon = ((np.hypot(x, y) < 0.8) & (np.hypot(x - 0.4, y) > 0.65))[..., None] * [0.9, 0.8, 0.3]
stars = star(0.4, -0.48) * [0.3, 0.6, 0.9] + star(0.4, 0.52) * [0.9, 0.3, 0.4]

figure = plot.frames(apps.morph.images(moon, stars, np.linspace(0, 1, 5)))
figure.savefig("picture_morph.png")
