"""A whole power diagram: build the cells, integrate over them, and rebuild those found wrong."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from remblai._core.threads import parallel_fold, parallel_map, spans
from remblai.semidiscrete._cells import search, storage, sweep, tree
from remblai.semidiscrete._cells.storage import Outlines
from remblai.semidiscrete._cells.sweep import Adjacency
from remblai.semidiscrete._cells.tree import POTENTIAL, REMAINDER, Tree
from remblai.semidiscrete._integrals import balls, pixels, raster_balls, uniform, voxels
from remblai.semidiscrete._integrals.moments import MASS, N_COLUMNS
from remblai.semidiscrete._region import Region

_CELLS_PER_TASK = {2: 2048, 3: 512}
_RASTER_CELLS_PER_TASK = 2**18
_QUERIES_PER_TASK = 2**14
_OVERLAP = 1e-12
_NO_TREE = Tree(np.empty(0, np.uint32), np.empty((0, 5)), np.empty((0, 0)))


class _EmptyCellError(Exception):
    """A cell vanished from a diagram that is of use only if none does."""


class Layout:
    """Distinct working `points` in a region, whose cells are cut by `balls` or not."""

    def __init__(
        self, region: Region, points: np.ndarray, balls: bool, order: np.ndarray | None = None
    ) -> None:
        self.region, self.points, self.balls = region, points, balls
        self.order = tree.arrange(points[:, : region.ndim]) if order is None else order

    @classmethod
    def presorted(cls, region: Region, points: np.ndarray, balls: bool) -> "Layout":
        """Return the layout of points that are in the order of `tree.arrange`."""
        return cls(region, points, balls, np.arange(len(points), dtype=np.uint32))

    def moved(self, points: np.ndarray) -> "Layout":
        """Return the layout of the same sites at new positions."""
        layout = Layout(self.region, self.region.wrapped(points), self.balls)
        layout.totals = self.totals
        return layout

    def sites(
        self, potentials: np.ndarray | float, remainders: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Return the table of sites that the compiled code reads."""
        sites = np.empty((len(self.points), REMAINDER + 1))
        sites[:, :3], sites[:, POTENTIAL], sites[:, REMAINDER] = self.points, potentials, remainders
        return sites

    @cached_property
    def totals(self) -> tuple[float, float]:
        """The domain's volume and its mass."""
        region = self.region
        if not len(region.domain.walls):
            volume = float(np.prod(2 * np.array(region.domain.half[: region.ndim])))
            return volume, volume * (region.raster.values.mean() if region.raster else 1.0)
        alone = Layout(region, np.zeros((1, 3)), balls=False)
        whole = Diagram(alone, alone.sites(np.zeros(1)))
        return whole.moments[0, 0, MASS], whole.moments[-1, 0, MASS]


class _Batch(NamedTuple):
    members: np.ndarray
    facet_starts: np.ndarray
    labels: np.ndarray
    gaps: np.ndarray
    moments: np.ndarray
    facets: np.ndarray


class Diagram:
    """The exact cells of some sites, built fastest from a `guess` at their neighbours.

    Attributes
    ----------
    moments, facets
        For each layer, a row of moments for each cell and the mass of each facet. The first layer
        is the whole cell at a density of one. Then, if there are such, comes the part within its
        ball, and last that part under the raster.
    gaps
        For each facet, twice the distance between its sites.
    """

    def __init__(
        self,
        layout: Layout,
        sites: np.ndarray,
        guess: Adjacency | None = None,
        *,
        widen: bool = True,
        allow_empty: bool = True,
    ) -> None:
        self.layout, self.sites, self._allow_empty = layout, sites, allow_empty
        count, region = len(sites), layout.region
        n_layers = 1 + layout.balls + (region.raster is not None)
        capacity = count * (8 if region.ndim == 2 else 20)
        starts, stops = np.zeros((2, count), np.uint32)
        self.adjacency = Adjacency(starts, stops, np.empty(capacity, np.uint32))
        self.moments = np.empty((n_layers, count, N_COLUMNS))
        self.facets, self.gaps, self._n_facets = (
            np.empty((n_layers, capacity)),
            np.empty(capacity),
            0,
        )

        everyone = np.arange(count, dtype=np.uint32)
        if guess is not None:
            self._build(everyone, guess, widen, _NO_TREE)
            self._mend(guess.starts == guess.stops)
            # A cut that runs from wall to wall can be missed from both sides without a quarrel.
            if self.moments[0, :, MASS].sum() <= layout.totals[0] * (1 + _OVERLAP):
                return
        self._build(everyone, self._snapshot(), False, self.tree)

    @classmethod
    def if_filled(
        cls, layout: Layout, sites: np.ndarray, like: "Diagram", widen: bool = True
    ) -> "Diagram | None":
        """Return the diagram, guessed from one `like` it, or give up at the first empty cell."""
        try:
            return cls(layout, sites, like.adjacency, widen=widen, allow_empty=False)
        except _EmptyCellError:
            return None

    @cached_property
    def tree(self) -> Tree:
        """The tree of the sites."""
        return tree.grow(self.sites, self.layout.order)

    @property
    def potentials(self) -> np.ndarray:
        """Each site's potential."""
        return self.sites[:, POTENTIAL]

    def outlines(self, members: np.ndarray) -> Outlines:
        """Return the facets of some cells."""
        return self._outline(members.astype(np.uint32), self.adjacency, False, self.tree)

    def listed_facets(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the cell of every facet, and its place among `facets`."""
        starts = self.adjacency.starts.astype(np.intp)
        counts = self.adjacency.stops - starts
        cells = np.repeat(np.arange(len(counts)), counts)
        return cells, np.arange(len(cells)) + (starts + counts - np.cumsum(counts))[cells]

    def _snapshot(self) -> Adjacency:
        starts, stops, labels = self.adjacency
        return Adjacency(starts.copy(), stops.copy(), labels)

    def _mend(self, unguessed: np.ndarray) -> None:
        """Rebuild cells from the tree until all neighbours agree on their facets."""
        count = len(self.sites)
        fresh, exact, wrong = np.ones(count, bool), np.zeros(count, bool), np.empty(count, bool)

        def accuse(part: slice) -> None:
            sweep.accuse(part.start, part.stop, self.adjacency, self.facets[0], fresh, wrong)

        while True:
            parallel_map(accuse, spans(count, _QUERIES_PER_TASK))
            fresh = (wrong | unguessed) & ~exact
            if not fresh.any():
                return
            self._build(np.flatnonzero(fresh).astype(np.uint32), self._snapshot(), False, self.tree)
            exact |= fresh

    def _build(self, members: np.ndarray, guess: Adjacency, widen: bool, search: Tree) -> None:
        region = self.layout.region
        length = _CELLS_PER_TASK[region.ndim]
        if region.raster:
            fitting = _RASTER_CELLS_PER_TASK * len(self.sites) // region.raster.values.size
            length = min(length, max(fitting, 1 if self.layout.balls else 32))

        def task(part: slice) -> _Batch:
            return self._integrate(
                members[part], self._outline(members[part], guess, widen, search)
            )

        parallel_fold(task, spans(len(members), length), self._keep)

    def _outline(
        self, members: np.ndarray, guess: Adjacency, widen: bool, search: Tree
    ) -> Outlines:
        region, room = self.layout.region, 1
        while True:
            cell = storage.new_cell(region.ndim, room)
            outlines = storage.new_outlines(region.ndim, len(members), room)
            if sweep.build(
                members, self.sites, region.domain, guess, widen, search, cell, outlines
            ):
                return outlines
            room *= 4

    def _integrate(self, members: np.ndarray, outlines: Outlines) -> _Batch:
        raster, starts, n_layers = (
            self.layout.region.raster,
            outlines.facet_starts,
            len(self.facets),
        )
        moments = np.empty((n_layers, len(members), N_COLUMNS))
        facets, gaps = np.empty((n_layers, starts[-1])), np.empty(starts[-1])
        uniform.integrate(outlines, moments[0], facets[0], gaps)
        if self.layout.balls:
            sites = self.sites.take(members, axis=0)
            balls.integrate(outlines, sites, moments[1], facets[1])
            if raster:
                raster_balls.integrate(outlines, sites, raster, moments[2], facets[2])
        elif raster:
            integrate = pixels.integrate if outlines.ndim == 2 else voxels.integrate
            integrate(outlines, raster, moments[1], facets[1])
        if not self._allow_empty and not moments[int(self.layout.balls), :, MASS].all():
            raise _EmptyCellError
        return _Batch(members, starts, outlines.labels[: starts[-1]], gaps, moments, facets)

    def _keep(self, batch: _Batch) -> None:
        """Append a batch's facets. Those that it replaces stay, for any guess that reads them."""
        starts, stops, labels = self.adjacency
        place = slice(self._n_facets, self._n_facets + len(batch.labels))
        if place.stop > len(labels):
            labels, self.gaps, self.facets = (
                _lengthened(old, place.start, 3 * place.stop // 2)
                for old in (labels, self.gaps, self.facets)
            )
            self.adjacency = Adjacency(starts, stops, labels)
        labels[place], self.gaps[place], self.facets[:, place] = (
            batch.labels,
            batch.gaps,
            batch.facets,
        )
        first, last = int(batch.members[0]), int(batch.members[-1])
        rows = slice(first, last + 1) if last - first < len(batch.members) else batch.members
        bounds = batch.facet_starts + place.start
        starts[rows], stops[rows], self.moments[:, rows] = bounds[:-1], bounds[1:], batch.moments
        self._n_facets = place.stop


def _lengthened(array: np.ndarray, used: int, length: int) -> np.ndarray:
    longer = np.empty((*array.shape[:-1], length), array.dtype)
    longer[..., :used] = array[..., :used]
    return longer


def owners(region: Region, among: Tree, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the site of least power at each working point, and the point's offset from it."""
    found, offsets, shifts = (
        np.zeros(len(points), np.uint32),
        np.empty_like(points),
        region.domain.shifts,
    )
    parallel_map(
        lambda part: search.locate(points[part], among, shifts, found[part], offsets[part]),
        spans(len(points), _QUERIES_PER_TASK),
    )
    return found, offsets
