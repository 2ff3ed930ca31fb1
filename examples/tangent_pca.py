"""PCA of images that move.

In the tangent space, one component of a set of blobs is their position, and another their width.
PCA of the pixels would need dozens, and its mean would be a smear.
"""

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from remblai import tangent

rng = np.random.default_rng(0)
y, x = np.indices((48, 48))
images = [
    np.exp(-((x - centre) ** 2 + (y - centre) ** 2) / (2 * width**2))
    for centre, width in zip(rng.uniform(14, 34, 20), rng.uniform(2, 4.5, 20), strict=True)
]
# A wide reference sends many cells to each pixel, so its grid does not show as moiré.
reference = np.exp(-((x - 24) ** 2 + (y - 24) ** 2) / 300)
pca = PCA(2).fit(tangent.embed(images, reference))

figure = Figure(figsize=(10, 4.4), layout="constrained")
for index, row in enumerate(figure.subplots(2, 5)):
    scores = np.outer(np.linspace(-1.5, 1.5, 5), np.eye(2)[index]) * pca.explained_variance_**0.5
    for axes, image in zip(
        row, tangent.unembed(pca.inverse_transform(scores), reference), strict=True
    ):
        axes.imshow(image, cmap="magma")
        axes.set(xticks=[], yticks=[])
    row[0].set_ylabel(f"{pca.explained_variance_ratio_[index]:.1%} of the variance")
figure.savefig("tangent_pca.png")
