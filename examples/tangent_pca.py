"""PCA of images that move.

In the tangent space, the first component of a set of blobs is their position, and the second their
width. PCA of the pixels would need many more, and its mean would be a smear.
"""

import numpy as np
from sklearn.decomposition import PCA

from remblai import plot, tangent

rng = np.random.default_rng(0)
y, x = np.indices((48, 48))
images = [
    np.exp(-((x - centre) ** 2 + (y - centre) ** 2) / (2 * width**2))
    for centre, width in zip(rng.uniform(14, 34, 20), rng.uniform(2, 4.5, 20), strict=True)
]
# A wide reference sends many cells to each pixel, so its grid does not show as moiré.
reference = np.exp(-((x - 24) ** 2 + (y - 24) ** 2) / 300)
pca = PCA(2).fit(tangent.embed(images, reference))

steps = np.linspace(-1.5, 1.5, 5)
scores = np.kron(np.diag(pca.explained_variance_**0.5), steps[:, None])
modes = tangent.unembed(pca.inverse_transform(scores), reference)

titles = [f"component {index}: {step:+g} σ" for index in (1, 2) for step in steps]
figure = plot.measures(*modes, titles=titles, n_columns=5)
figure.savefig("tangent_pca.png")
