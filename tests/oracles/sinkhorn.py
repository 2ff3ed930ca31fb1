"""Entropic transport and barycenters on a dense cost matrix, by plain iterations on logarithms."""

import numpy as np
from scipy.special import logsumexp, rel_entr


def plan(a, b, costs, gamma, rho=np.inf, n_steps=3000):
    damping, g = 1 / (1 + gamma / rho), np.zeros(len(b))
    for _ in range(n_steps):
        f = -damping * logsumexp(g - costs / gamma, b=b, axis=1)
        g = -damping * logsumexp(f - costs.T / gamma, b=a, axis=1)
    return np.outer(a, b) * np.exp(f[:, None] + g - costs / gamma)


def kl(p, q):
    return (rel_entr(p, q) - p + q).sum()


def value(a, b, costs, gamma, rho=np.inf):
    """Return the primal objective."""
    found = plan(a, b, costs, gamma, rho, 600)
    strays = rho * (kl(found.sum(1), a) + kl(found.sum(0), b)) if rho < np.inf else 0
    return (found * costs).sum() + gamma * kl(found, np.outer(a, b)) + strays


def divergence(a, x, b, y, gamma, rho=np.inf):
    own = value(a, a, squares(x, x), gamma, rho) + value(b, b, squares(y, y), gamma, rho)
    return value(a, b, squares(x, y), gamma, rho) - own / 2 + gamma / 2 * (a.sum() - b.sum()) ** 2


def barycenter(atoms, weights, costs, gamma, rho=np.inf, n_steps=2000):
    """Return the biased barycenter, on the columns of `costs`."""
    kernel, damping = np.exp(-costs / gamma), 1 / (1 + gamma / rho)
    b = np.ones((len(atoms), costs.shape[1]))
    for _ in range(n_steps):
        phi = (atoms / (b @ kernel.T)) ** damping @ kernel
        power = 1 - damping
        p = (weights @ phi**power) ** (1 / power) if power else np.exp(weights @ np.log(phi))
        b = (p / phi) ** damping
    return p


def squares(x, y):
    return ((x[:, None] - y[None]) ** 2).sum(axis=-1)


def squared_angles(x, y):
    return np.arctan2(np.linalg.norm(np.cross(x[:, None], y[None]), axis=-1), x @ y.T) ** 2
