"""Choose the kernel for a space, a blur and a kind of array."""

import numpy as np

from remblai._core import checks
from remblai._core.arrays import Array
from remblai._core.errors import InputError
from remblai.entropic._grid.kernel import GridKernel
from remblai.entropic._kernel import Kernel
from remblai.entropic._portable import PortableGridKernel
from remblai.spaces.grid import Grid


def make_kernel(space: Grid, blur: float, model: Array) -> Kernel:
    """Return exp(−cost / 2·blur²) for arrays like `model`."""
    if not 1e-7 * space.diameter <= checks.positive(blur, "blur") <= 1e100:
        raise InputError(
            f"blur is a length, and {blur:g} does not suit a space {space.diameter:g} wide"
        )
    gamma = 2 * blur**2
    if isinstance(model, np.ndarray):
        return GridKernel(space, gamma, model.dtype)
    return PortableGridKernel(space, gamma, model)


def default_blur(space: Grid) -> float:
    """Return a blur that hides the lattice yet determines every cell, or more on a huge grid."""
    longest = max(side * spacing for side, spacing in zip(space.shape, space.spacing, strict=True))
    return max(0.7 * max(space.spacing), longest / 1000)
