"""The soft minimum and its adjoint, straight from their definitions on a dense cost matrix."""

import numpy as np
from scipy.special import logsumexp


def grid_costs(shape, spacing=1.0, periodic=False):
    """Return the squared distances between all the cells of a grid."""
    cells = np.indices(shape).reshape(len(shape), -1).T
    steps = abs(cells[:, None] - cells[None])
    steps = np.where(periodic, np.minimum(steps, np.array(shape) - steps), steps)
    return ((steps * np.asarray(spacing, float)) ** 2).sum(axis=-1)


def softmin(log_kernel, logs):
    return logsumexp(log_kernel + logs[..., None, :], axis=-1)


def adjoint(log_kernel, logs, smoothed, cotangent):
    """Return exp(logs) · Kᵀ(cotangent · exp(−smoothed)), leaving out unreached cells."""
    reached = np.where(smoothed > -np.inf, smoothed, np.inf)
    shares = np.exp(log_kernel + logs[..., None, :] - reached[..., :, None])
    return (cotangent[..., :, None] * shares).sum(axis=-2)
