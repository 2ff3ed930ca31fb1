"""What goes onto the canvas of an animation: two pictures that may differ, or sets of points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from remblai.io import images, inks, photos
from remblai.io.contents import Ink
from remblai.io.photos import Photo
from remblai.spaces.cloud import Cloud


def fitted(photo: Photo, shape: tuple[int, ...], stretch: bool = False) -> Photo:
    """Return a picture scaled to fit in (h, w), and centred on the colour of its border."""
    placed = images.fitted(photo.bands(), shape, stretch)
    return replace(photos.as_photo(placed, photo.linear), profile=photo.profile)


class InkedPair:
    """Two pictures of one size as `amounts` of ink, and the way back for the frames between."""

    def __init__(self, first: Photo, second: Photo, ink: Ink) -> None:
        ends = [first, second]
        self._ink, self._linear = ink, first.linear and second.linear
        self._is_gray = first.pixels.ndim == second.pixels.ndim == 2
        self._depth = np.uint8 if first.pixels.dtype == second.pixels.dtype == "u1" else np.uint16
        amounts = inks.amounts(ends, ink)
        self.amounts = amounts[..., 2:] if self._is_gray else amounts
        # Dark ink is counted from the paper's own shade, which the frames must get back.
        self._tints = np.zeros(2, np.float32)
        if ink == "dark":
            opacities = np.stack([photo.opacity[..., None] for photo in ends])
            self._tints = inks.amounts(ends, "light") + amounts - opacities

    def photo(self, amounts: np.ndarray, time: float) -> Photo:
        """Return the picture of the `amounts` at a time from 0 to 1."""
        if self._is_gray:
            amounts = np.dstack([amounts[..., :1], amounts[..., :1], amounts])
        shown = inks.photo(amounts, self._ink, self._linear)
        pixels = shown.pixels + (1 - time) * self._tints[0] + time * self._tints[1]
        shown = replace(shown, pixels=pixels[..., 0] if self._is_gray else pixels)
        return shown if self._linear else shown.in_depth(self._depth)


def drawings(clouds: Sequence[Cloud], size: int = 512) -> list[np.ndarray]:
    """Draw clouds dark on white in one view, which drops their thinnest axis and has y up."""
    from scipy.ndimage import gaussian_filter

    lows = np.min([cloud.points.min(axis=0) for cloud in clouds], axis=0)
    highs = np.max([cloud.points.max(axis=0) for cloud in clouds], axis=0)
    axes = np.sort(np.argsort(highs - lows, kind="stable")[-2:])
    reach = 0.55 * ((highs - lows).max() or 1)
    window = [(middle - reach, middle + reach) for middle in (lows + highs)[axes] / 2]
    blur = np.clip(0.15 * size / np.sqrt(clouds[0].size), 0.8, 4)
    counts = (np.histogramdd(c.points[:, axes], size, window, weights=c.masses)[0] for c in clouds)
    dots = [gaussian_filter(count, blur) for count in counts]
    typical = np.mean([(ink**2).sum() for ink in dots])
    return [np.exp(-1.5 * ink.T[::-1] / typical) for ink in dots]
