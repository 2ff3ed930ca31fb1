"""Colour pictures as amounts of light or ink in each channel, and back."""

from collections.abc import Sequence

import numpy as np

from remblai.io import images
from remblai.io.contents import Ink
from remblai.io.photos import Photo


def amounts(photos: Sequence[Photo], ink: Ink) -> np.ndarray:
    """Return what `ink` counts in each channel, shaped (n, h, w, channels), in sRGB.

    That is light, or darkness below the paper's, or else opacity times colour beside opacity.
    Values are encoded for display, unless all the photos hold linear light.
    """
    is_linear = all(photo.linear for photo in photos)
    stack = []
    for photo in photos:
        shades = photo.light() if is_linear else photo.in_profile(None).in_depth(np.float32).pixels
        opacity = photo.opacity[..., None]
        shades = np.broadcast_to(np.atleast_3d(shades), (*opacity.shape[:2], 3))
        if ink == "dark":
            paper = np.array([images.border_level(shade) for shade in shades.transpose(2, 0, 1)])
            shades = np.where(paper.mean() >= images.PAPER, paper, 1) - shades
        channels = np.maximum(shades, 0) * opacity
        stack.append(np.dstack([channels, opacity]) if ink == "opaque" else channels)
    return np.stack(stack)


def photo(amounts: np.ndarray, ink: Ink, linear: bool = False) -> Photo:
    """Return the picture of `amounts`. Beyond full strength, a pixel keeps its hue."""
    if not linear:
        amounts = amounts / np.maximum(amounts.max(axis=-1, keepdims=True), 1)
    if ink == "opaque":
        opacity = amounts[..., 3:]
        colors = amounts[..., :3] / np.where(opacity > 0, opacity, 1)
        return Photo(colors, opacity[..., 0], linear=linear)
    return Photo(1 - amounts if ink == "dark" else amounts, linear=linear)
