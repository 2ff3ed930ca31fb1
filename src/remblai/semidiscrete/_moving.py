"""Cells of equal volume that follow moving sites, each solve starting from the last."""

import numpy as np

from remblai._core.errors import ConvergenceError, InputError
from remblai.semidiscrete._layout import Layout
from remblai.semidiscrete._multiscale import solve
from remblai.semidiscrete._region import check_count, region_of, working_points
from remblai.semidiscrete._roster import FINEST, enrol
from remblai.semidiscrete._tessellation import Diagram
from remblai.spaces.grid import Grid

_MAX_ITER = 500


class MovingCells:
    """The transport of a `share` of a box's volume to `positions`.

    Attributes
    ----------
    pulls
        The vector from each site to its cell's centroid.
    cost
        The mean squared distance from the volume that is taken to its site.
    worst_error
        The largest relative error of a cell's volume so far.
    """

    def __init__(self, positions: np.ndarray, space: Grid, share: float, tol: float) -> None:
        check_count(count := len(positions), "positions")
        self._region, self._share, self._tol = region_of(None, space, None, space.ndim), share, tol
        points = working_points(self._region, positions, "positions")
        self._roster = enrol(points, space.ndim, np.ones(count), FINEST)
        if len(self._roster.leaders) < count:
            raise InputError("positions holds the same point twice; give each particle its own")
        self._diagram: Diagram | None = None
        self.worst_error = 0.0
        self.move(positions)

    def move(self, positions: np.ndarray) -> None:
        """Solve again for new positions."""
        region, count = self._region, len(positions)
        points = region.wrapped(region.inward(positions.take(self._roster.leaders, axis=0)))
        layout = Layout(region, points, balls=self._share < 1)
        targets = np.full(count, self._share / count)
        self._diagram, error, _ = solve(layout, targets, self._tol, _MAX_ITER, self._diagram)
        if error > self._tol:
            raise ConvergenceError(
                f"a particle's volume is off by {error:.2g} of itself, against tol={self._tol:g}; "
                "raise tol or shorten the time step"
            )
        pulls = self._diagram.pulls[:, : region.ndim] * region.unit
        self.pulls = pulls.take(self._roster.cells, axis=0)
        self.cost = self._diagram.cost * region.unit**2 / self._share
        self.worst_error = max(self.worst_error, error)

    def touching(self) -> np.ndarray:
        """Return each pair of sites whose cells touch, shaped (2, pairs)."""
        assert self._diagram is not None
        cells, others, facets = self._diagram.inner_facets()
        kept = (cells < others) & (self._diagram.facets[-1, facets] > 0)
        return self._roster.leaders[np.stack([cells[kept], others[kept]])]
