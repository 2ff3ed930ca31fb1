"""Analytic reflectance lobes, and samples of the sphere to integrate them with."""

import numpy as np


def fibonacci_sphere(count):
    heights, turns = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    radii = np.sqrt(1 - heights**2)
    return np.stack([radii * np.cos(turns), radii * np.sin(turns), heights], axis=1)


def glossy(width, gain=0.5):
    """A reciprocal Gaussian of the half angle, which reflects about `gain` of the light."""

    def reflectance(incoming, outgoing):
        half = incoming + outgoing
        angle = np.arctan2(np.hypot(half[..., 0], half[..., 1]), half[..., 2])
        return gain * np.exp(-(angle**2) / (2 * width**2)) / (8 * np.pi * width**2)

    return reflectance


def off_specular(lean, width):
    """A lobe round the mirror direction if `lean` is 1, and round the normal if it is 0."""

    def reflectance(incoming, outgoing):
        centre = incoming * [-lean, -lean, 1]
        cosine = (centre * outgoing).sum(axis=-1) / np.linalg.norm(centre, axis=-1)
        return np.exp((cosine - 1) / width**2) / (4 * np.pi * width**2)

    return reflectance
