"""Learn a Wasserstein dictionary.

Two atoms explain a blob that moves, turns and widens, which no two fixed images can add up to.
"""

import numpy as np

from remblai import learn, plot

y, x = np.indices((24, 32))
times = np.linspace(0, 1, 8)[:, None, None]
across, down = (x - 8 - 16 * times) / (1.5 + times), (y - 8 - 8 * times) / (3 - 1.5 * times)
blobs = np.exp(-(across**2 + down**2) / 2)

model = learn.WassersteinDictionary(2, max_iter=60).fit(blobs)
figure = plot.dictionary(model, blobs)
figure.savefig("dictionary.png")
