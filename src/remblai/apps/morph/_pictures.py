"""The two pictures of a morph, checked."""

from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.errors import InputError


def checked_pictures(source: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return two pictures of one shape, with noise below zero clipped."""
    first, second = checks.finite_array(source, "source"), checks.finite_array(target, "target")
    if first.ndim not in (2, 3) or np.atleast_3d(first).shape[2] > 4:
        raise InputError(
            f"source must be shaped (h, w) or (h, w, channels) with up to four channels, not "
            f"{first.shape}; lagrangian.interpolate takes signals and volumes"
        )
    if first.shape != second.shape:
        raise InputError(
            f"source has shape {first.shape} but target {second.shape}; "
            "crop, pad or resample them to one shape"
        )
    return np.maximum(first, 0), np.maximum(second, 0)
