"""Size and ellipticity from second moments, as weak lensing defines them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.errors import InputError
from remblai._core.threads import spans
from remblai.results import Result

_MOST_STEPS = 400
_NARROWEST = 0.04  # px². A narrower window sees a single pixel, and would shrink without end.


@dataclass(frozen=True, repr=False, eq=False)
class Moments(Result):
    """The second moments Q of each image, in pixels. x runs along a row, as in FITS and GalSim.

    Attributes
    ----------
    size
        R² = Qxx + Qyy.
    e1, e2
        (Qxx − Qyy) / R² and 2 Qxy / R².
    centre
        The centroid, as (row, column).
    """

    size: np.ndarray
    e1: np.ndarray
    e2: np.ndarray
    centre: np.ndarray


def moments(images: Any, *, sigma: float | None = None) -> Moments:
    """Measure the size and ellipticity of images shaped (..., height, width).

    Parameters
    ----------
    sigma
        The width in pixels of a round Gaussian weight at the centre of the stamp: a wide one sees
        the wings, and ``inf`` is no weight. By default the weight adapts to each image's core
        (Hirata and Seljak 2003), and the moments are those of the Gaussian that fits it best.

    Examples
    --------
    >>> y, x = np.mgrid[-20:21, -20:21]
    >>> found = moments(np.exp(-(x**2) / 18 - y**2 / 8))
    >>> print(f"{found.size:.3f} {found.e1:.3f}")
    13.000 0.385
    """
    images = checks.finite_array(images, "images")
    if images.ndim < 2:
        raise InputError(f"images is shaped {images.shape}; give (..., height, width)")
    stack = images.reshape(-1, *images.shape[-2:])
    if sigma is None:
        parts = [adaptive(stack[rows].astype(np.float64)) for rows in spans(len(stack), 64)]
        centres, spreads = (np.concatenate(part) for part in zip(*parts, strict=True))
        if (thin := np.flatnonzero(_narrowest(spreads) < 1.01 * _NARROWEST)).size:
            raise InputError(
                f"image {thin[0]} is too undersampled for a weight to adapt to; give sigma"
            )
    else:
        width = sigma if sigma == np.inf else checks.positive(sigma, "sigma")
        centres, spreads = central_moments(stack * centred_window(stack.shape[1:], width))
    if (lost := np.flatnonzero(~np.isfinite(spreads).all(axis=(1, 2)))).size:
        raise InputError(f"image {lost[0]} has no source whose moments can be measured")
    (yy, xy), (_, xx) = np.moveaxis(spreads, 0, -1).reshape(2, 2, *images.shape[:-2])
    size = xx + yy
    return Moments(size, (xx - yy) / size, 2 * xy / size, centres.reshape(*images.shape[:-2], 2))


def lensing_sigma(shape: tuple[int, ...]) -> float:
    """Return a weight wide enough to see the wings, yet faint at the edge: 12 px on 64."""
    return 3 * min(shape[-2:]) / 16


def centred_window(shape: tuple[int, ...], sigma: float) -> np.ndarray:
    """Return a round Gaussian at the centre of a stamp."""
    rows, columns = (np.exp(-(((np.arange(n) - (n - 1) / 2) / sigma) ** 2) / 2) for n in shape)
    return np.outer(rows, columns)


def central_moments(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centroids and covariances of images. Those without light get NaN."""
    rows, columns = (np.vander(np.arange(n, dtype=float), 3, True) for n in stack.shape[1:])
    sums = rows.T @ stack @ columns
    sums /= np.where(sums[:, :1, :1] > 0, sums[:, :1, :1], np.nan)
    centres = sums[:, [1, 0], [0, 1]]
    seconds = sums[:, [[2, 1], [1, 0]], [[0, 1], [1, 2]]]
    return centres, seconds - centres[:, :, None] * centres[:, None, :]


def gaussians(shape: tuple[int, ...], centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return Gaussians of unit height, with the given centres and covariances."""
    y = np.arange(shape[0])[:, None] - centres[:, 0, None, None]
    x = np.arange(shape[1]) - centres[:, 1, None, None]
    (yy, xy), (_, xx) = np.moveaxis(spreads, 0, -1)[..., None, None]
    distances = (xx * y * y - 2 * xy * x * y + yy * x * x) / (xx * yy - xy * xy)
    return np.exp(-np.clip(distances, 0, 200) / 2)


def adaptive(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres and covariances of the Gaussians that best fit images, or NaN."""
    centres, spreads = central_moments(stack * (stack >= stack.max((1, 2), keepdims=True) / 2))
    spreads = 2 * spreads + np.eye(2)
    for _ in range(_MOST_STEPS):
        # Under its own weight a Gaussian keeps its centre and halves its covariance.
        centres, halves = central_moments(stack * gaussians(stack.shape[1:], centres, spreads))
        old, spreads = spreads, 2 * halves
        spreads += np.maximum(_NARROWEST - _narrowest(spreads), 0)[:, None, None] * np.eye(2)
        if not (np.abs(spreads - old) > 1e-9 * spreads.max(axis=(1, 2), keepdims=True)).any():
            break
    return centres, spreads


def _narrowest(spreads: np.ndarray) -> np.ndarray:
    (yy, xy), (_, xx) = np.moveaxis(spreads, 0, -1)
    return (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
