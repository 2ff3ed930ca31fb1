"""Colour transfer.

A hazy, noisy landscape takes the colours of a dusk. Its contrast grows several times over, but its
noise does not, and the sky stays free of bands.
"""

import numpy as np

from remblai import apps, plot


def landscape(top, horizon, near, seed):
    rng = np.random.default_rng(seed)
    heights, x = np.linspace(0, 1, 300)[:, None, None], np.linspace(0, 1, 400)[None, :, None]
    picture = (top + np.minimum(2 * heights, 1) * np.subtract(horizon, top)) * np.ones_like(x)
    for depth in (0.35, 0.6, 0.8, 1.0):
        waves = sum(np.sin(7 * k * x + rng.uniform(0, 7)) / k for k in (1, 2, 3.7, 8))
        color = horizon + depth * np.subtract(near, horizon) * (1.4 - 0.5 * heights)
        picture = np.where(heights > 0.3 + 0.55 * depth + 0.04 * waves, color, picture)
    return np.uint8(np.clip(picture + rng.normal(0, 1.5, picture.shape), 0, 255))


haze = landscape([150, 165, 185], [190, 195, 200], [115, 130, 130], seed=0)
dusk = landscape([150, 70, 120], [255, 190, 90], [30, 15, 50], seed=1)

figure = plot.recoloring(haze, dusk, apps.color.transfer(haze, dusk))
figure.savefig("color_transfer.png")
