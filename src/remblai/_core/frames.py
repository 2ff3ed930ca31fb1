"""Times, and the frames at them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.errors import InputError
from remblai._core.progress import progress
from remblai._core.threads import parallel_fold

_MOST_VALUES = 2**30


def checked_times(times: Any, frame_size: int = 1) -> np.ndarray:
    """Return times as float64, all from 0 to 1, and few enough for frames of this size."""
    values = checks.finite_array(times, "times").astype(float)
    if values.min() < 0 or values.max() > 1:
        raise InputError(
            f"times run from {values.min():g} to {values.max():g}; "
            "give values from 0 (the source) to 1 (the target)"
        )
    if values.size * frame_size > _MOST_VALUES:
        raise InputError(
            f"{values.size:,} frames of {frame_size:,} values are over the limit of "
            f"{_MOST_VALUES:,} in all; ask for fewer or smaller frames at once"
        )
    return values


def sequence(
    source: np.ndarray, target: np.ndarray, times: Any, between: Callable[[float], np.ndarray]
) -> np.ndarray:
    """Return frames shaped (*times, *shape): the two ends themselves, and else ``between(t)``."""
    times = checked_times(times, source.size)
    frames = np.empty((times.size, *source.shape), np.result_type(source, target))

    def fill(index: int) -> int:
        time = float(times.flat[index])
        frames[index] = source if time == 0 else target if time == 1 else between(time)
        return index + 1

    with progress("Frames", times.size) as bar:
        parallel_fold(fill, range(times.size), bar.update)
    return frames.reshape(*times.shape, *source.shape)
