"""Registration from any pose.

Four fifths of a shell, noisy, turned by 150° and halved in size, find their way back.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from remblai import apps, plot

rng = np.random.default_rng(0)


def shell(size):
    along, around = 12 * np.sqrt(rng.random(size)), rng.uniform(0, 2 * np.pi, size)
    radius = along * (1 + 0.3 * np.cos(around))
    height = along * (1.5 + 0.3 * np.sin(around))
    return np.column_stack([radius * np.cos(along), radius * np.sin(along), height])


target, part = shell(8000), shell(6000)
part = part[part[:, 0] < np.quantile(part[:, 0], 0.8)]
turn = Rotation.from_rotvec([100, 100, 50], degrees=True)
source = turn.apply(part + rng.normal(0, 0.1, part.shape)) / 2 + 20

found = apps.registration.align(source, target, scale=True)
figure = plot.alignment(found, source, target)
figure.savefig("registration.png")
