"""Files that would pass for a grid of masses, but more likely hold something else."""

import numpy as np

from remblai._core.errors import InputError
from remblai.io.contents import Contents, Source

FEW_ROWS = 8
"""So short a table of two or three columns could as well be a grid as points."""
_FEWEST_SAMPLES = 6  # Fewer rows may well be in order by chance.
_SMALLEST_PICTURE = 16


def is_curve(values: np.ndarray) -> bool:
    """Tell whether there are two columns of which the first is in order, as in a spectrum."""
    if values.shape[1:] != (2,):
        return False
    steps = np.diff(values[:, 0].astype(float))
    return bool((steps > 0).all() or (steps < 0).all())


def refuse(source: Source, contents: Contents, ndim: int) -> None:
    """Refuse to guess that a file holds histograms of `ndim` axes, if there is reason to doubt."""
    shape = contents.values.shape
    if contents.n_extensions > 1 and len(shape) == ndim:
        raise InputError(
            f"{source} holds {contents.n_extensions} extensions; choose one, as in "
            f"'{source.path}[1]', or give --ndim"
        )
    if contents.ndim is not None:
        return
    if shape[0] >= _FEWEST_SAMPLES and is_curve(contents.values):
        raise InputError(
            f"{source} looks like a column of positions beside one of values; "
            "keep the values alone, evenly spaced, or give --ndim if both columns are masses"
        )
    is_narrow = ndim == 2 and shape[1:] in ((2,), (3,)) and shape[0] > FEW_ROWS
    if is_narrow or {"x", "y"} <= set(contents.columns):
        raise InputError(f"{source} looks like points, not a grid; give --ndim if it is a grid")
    if ndim == 3 and shape[-1] in (3, 4) and min(shape[-3:-1]) >= _SMALLEST_PICTURE:
        raise InputError(
            f"the last axis of {source} looks like {shape[-1]} colour channels; "
            "save pictures or grey arrays, or give --ndim 3 if it is depth"
        )
