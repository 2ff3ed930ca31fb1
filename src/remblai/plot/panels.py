"""Draw a histogram of one to three axes in one panel."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorizer import Colorizer
from matplotlib.colors import CenteredNorm, PowerNorm

_PEAKED = 20  # Past this ratio of peak to mean, a linear scale would hide the wings.


def mass_scale(masses: np.ndarray) -> Colorizer:
    """Return one colour scale for all of `masses`: linear, or a square root if they are peaked."""
    gamma = 0.5 if masses.max() > _PEAKED * masses.mean() else 1.0
    return Colorizer("magma", PowerNorm(gamma, 0, masses.max()))


def signed_scale(values: np.ndarray) -> Colorizer:
    """Return one colour scale for all of `values`, white at zero."""
    return Colorizer("RdBu_r", CenteredNorm(halfrange=np.abs(values).max() or 1.0))


def draw(axes: Axes, values: np.ndarray, scale: Colorizer, colour: str = "C0") -> None:
    """Draw a curve, an image, or a volume's strongest value along its shortest axis."""
    if values.ndim == 1:
        axes.plot(values, color=colour, marker="." if len(values) < 40 else "")
        low, high = scale.get_clim()
        axes.set_ylim(low - 0.05 * high, 1.05 * high)
        axes.tick_params(labelsize="x-small")
        return
    if values.ndim == 3:
        depth = int(np.argmin(values.shape))
        strongest = np.abs(values).argmax(axis=depth, keepdims=True)
        values = np.take_along_axis(values, strongest, axis=depth).squeeze(depth)
    axes.imshow(values, colorizer=scale)
    axes.set(xticks=[], yticks=[])
