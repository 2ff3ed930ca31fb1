"""Sinkhorn's divergence as a loss.

PyTorch follows its gradient, which pulls a blob onto a ring that it does not overlap.
"""

import numpy as np
import torch

from remblai import Cloud, entropic, plot

rng = np.random.default_rng(0)
angles = torch.linspace(0, 2 * np.pi, 400)
ring = Cloud(torch.stack([angles.cos(), angles.sin()], dim=1))
points = torch.tensor(rng.normal(-1.5, 0.2, (300, 2)), requires_grad=True)
optimiser = torch.optim.SGD([points], lr=0.3 * len(points))  # A gradient scales with its mass.

clouds, titles = [], []
for _ in range(5):
    optimiser.zero_grad()
    loss = entropic.divergence(Cloud(points), ring, blur=0.1)
    clouds.append(Cloud(points.detach().clone()))
    titles.append(f"loss {loss.item():.2g}")
    loss.backward()
    optimiser.step()

figure = plot.measures(*clouds, titles=titles)
figure.savefig("divergence_descent.png")
