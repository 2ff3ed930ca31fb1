"""From noon to sunset.

Between two environment maps, the sun follows a great circle and stays one sun.
"""

import numpy as np

from remblai import apps, plot

polar, around = np.meshgrid(
    np.linspace(0, np.pi, 128), np.linspace(0, 2 * np.pi, 256), indexing="ij"
)


def sky(sun_polar, sun_around, color):
    cosine = np.cos(polar) * np.cos(sun_polar)
    cosine += np.sin(polar) * np.sin(sun_polar) * np.cos(around - sun_around)
    air = np.where(polar < np.pi / 2, 0.3 + 0.4 * np.exp(4 * (cosine - 1)), 0.08)
    return (air + 40 * np.exp(600 * (cosine - 1)))[..., None] * color


noon, sunset = sky(0.6, 2.0, [0.5, 0.7, 1.0]), sky(1.4, 4.2, [0.9, 0.45, 0.2])
times = np.linspace(0, 1, 4)
maps = apps.morph.environments(noon, sunset, times)

titles = [f"t = {time:.2f}" for time in times]
figure = plot.measures(*maps ** (1 / 2.2), titles=titles, n_columns=2)
figure.savefig("environment_morph.png")
