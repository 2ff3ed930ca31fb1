"""A highlight that moves and widens.

Transport between two materials (top) keeps one highlight. A linear blend (bottom) shows two.
"""

import numpy as np

from remblai import apps, plot


def material(lean, width, color):
    def reflectance(incoming, outgoing):
        centre = incoming * [-lean, -lean, 1]
        cosine = (centre * outgoing).sum(axis=1) / np.linalg.norm(centre, axis=1)
        return 0.04 + np.outer(np.exp((cosine - 1) / width**2) / (25 * width**2), color)

    return apps.brdf.from_function(reflectance, (60, 30, 60))


gold, steel = material(1, 0.08, [1, 0.7, 0.3]), material(0, 0.15, [0.5, 0.65, 0.85])
times = np.linspace(0, 1, 5)
moved = [each.render((-0.9, 0.4, 1)) for each in apps.brdf.interpolate(gold, steel, times)]
blended = [(1 - time) * moved[0] + time * moved[-1] for time in times]
light = np.array([*moved, *blended])

titles = [f"{name}, t = {time:g}" for name in ("transport", "blend") for time in times]
figure = plot.measures(*(light / (1 + light)) ** (1 / 2.2), titles=titles, n_columns=5)
figure.savefig("brdf_interpolation.png")
