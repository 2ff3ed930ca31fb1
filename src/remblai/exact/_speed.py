"""Where the exact solver stops being the quick way."""

from typing import Any

import numpy as np

from remblai.spaces.grid import Grid

_QUICK_CELLS = {2: 2**19, 3: 2**18}


def is_slow(source: Any, target: Any, space: Any) -> bool:
    """Tell whether `transport` would take minutes on a grid, where `remblai.flow` takes seconds.

    That is past two full images of 512², or two full volumes of 50³. Empty cells do not count.

    Examples
    --------
    >>> is_slow(np.ones((600, 600)), np.ones((600, 600)), Grid((600, 600)))
    True
    """
    if not isinstance(space, Grid) or space.ndim == 1 or any(space.periodic):
        return False
    return bool(np.count_nonzero(source) + np.count_nonzero(target) > _QUICK_CELLS[space.ndim])
