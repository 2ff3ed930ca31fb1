"""Draw a Gaussian in one panel."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from remblai.spaces.gaussian import Gaussian


def draw(axes: Axes, gaussian: Gaussian, color: Any = "C0", label: str = "") -> None:
    """Draw the density on a line, or else the ellipse of one deviation in the first two axes."""
    variances, directions = np.linalg.eigh(gaussian.covariance[:2, :2])
    widths, style = np.sqrt(variances.clip(0)), {"color": color, "label": label}
    if gaussian.ndim > 1:
        angles = np.linspace(0, 2 * np.pi, 101)
        outline = (directions * widths) @ [np.cos(angles), np.sin(angles)]
        axes.plot(*(gaussian.mean[:2, None] + outline), marker="" if widths.any() else ".", **style)
        axes.set_aspect("equal")
    elif widths[0]:
        scores = np.linspace(-4, 4, 201)
        density = np.exp(-(scores**2) / 2) / (widths[0] * np.sqrt(2 * np.pi))
        axes.plot(gaussian.mean[0] + widths[0] * scores, density, **style)
    else:
        axes.axvline(gaussian.mean[0], **style)
