"""Costs that are worked out from points, and never stored."""

import math
from functools import cached_property

import numpy as np

from remblai._core.threads import parallel_map, spans
from remblai.exact import _search
from remblai.exact._ground import Ground
from remblai.exact._metric import Metric, all_costs, pair_costs
from remblai.exact._shortlist import Shortlist

_PAIRS_PER_TASK = 2**28  # In coordinates, should no box be ruled out.
_MOST_ROWS_PER_TASK = 512
_FEW_AXES = 16


class Points(Ground):
    """The costs from points `x` to points `y`, which may be known to be in `kd_order`."""

    def __init__(self, metric: Metric, x: np.ndarray, y: np.ndarray, ordered: bool = False) -> None:
        self.metric, self.x, self.y, self.ordered = metric, x, y, ordered
        self.shape = len(x), len(y)

    @cached_property
    def highest(self) -> float:
        extent = np.linalg.norm(np.ptp(np.concatenate((self.x, self.y)), axis=0))
        return float(math.pi if self.metric.is_round else extent) ** self.metric.p

    def _transpose(self) -> Ground:
        return Points(self.metric, self.y, self.x, self.ordered)

    def take(self, rows: np.ndarray, columns: np.ndarray) -> "Points":
        """Return the costs between some of the points."""
        return Points(self.metric, self.x[rows], self.y[columns])

    def costs(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        costs = np.empty(len(rows))
        rows, columns = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
        pair_costs(self.metric, self.x, rows, self.y, columns, costs)
        return costs

    def matrix(self) -> np.ndarray:
        """Return all the costs."""
        if self.x.shape[1] > _FEW_AXES and math.prod(self.shape) > 2**14:
            return self._matrix_by_product()
        matrix = np.empty(self.shape)
        all_costs(self.metric, self.x, self.y, matrix)
        return matrix

    def _matrix_by_product(self) -> np.ndarray:
        """Expand |x - y|², but for near pairs, whose digits would cancel."""
        centre = self.x.mean(axis=0)
        x, y = self.x - centre, self.y - centre
        matrix, y_squares = np.empty(self.shape), np.einsum("jd,jd->j", y, y)
        for span in spans(len(x), 256):
            scale = np.einsum("id,id->i", x[span], x[span])[:, None] + y_squares
            squares = scale - 2 * (x[span] @ y.T)
            rows, columns = np.nonzero(squares < 0.01 * scale)
            matrix[span] = np.abs(squares) ** (self.metric.p / 2)
            matrix[span][rows, columns] = self.costs(rows + span.start, columns)
        return matrix

    @cached_property
    def _order(self) -> np.ndarray | slice:
        return slice(None) if self.ordered else kd_order(self.y)

    def offer(self, best: Shortlist, v: np.ndarray, partners: np.ndarray) -> None:
        order = self._order
        sites = _search.Sites(self.y[order], np.ascontiguousarray(v[order]))
        opposite = np.where(partners[:, None] < 0, self.y, self.x[partners])
        boxes = _search.enclose(self.metric, sites, opposite[order])
        parallel_map(
            lambda span: _search.search(
                self.metric, self.x, sites, boxes, best, span.start, span.stop
            ),
            spans(len(self.x), min(_MOST_ROWS_PER_TASK, 1 + _PAIRS_PER_TASK // self.y.size)),
        )
        if isinstance(order, np.ndarray):
            found = (best.columns >= 0) & (best.columns < len(order))
            best.columns[found] = order[best.columns[found]]


def group_starts(count: int, depth: int) -> np.ndarray:
    """Return where each group begins once `count` items have been halved `depth` times."""
    return np.arange(count) if count <= 1 << depth else (np.arange(1 << depth) * count) >> depth


def group_sizes(starts: np.ndarray, count: int) -> np.ndarray:
    """Return the number of items in each group."""
    return np.concatenate((starts[1:], (count,))) - starts


def kd_order(points: np.ndarray) -> np.ndarray:
    """Return an order in which each group of `group_starts` is halved across its widest axis."""
    count, ndim = points.shape
    ranks = np.empty((ndim, count), np.int64)
    for axis in range(ndim):
        ranks[axis, np.argsort(points[:, axis], kind="stable")] = np.arange(count)
    bias = 1 - 1e-9 * np.arange(ndim)  # Equal widths go to the first axis, whatever the rounding.
    order = np.arange(count)
    for depth in range((count - 1).bit_length()):
        starts, placed = group_starts(count, depth), points.take(order, axis=0)
        widths = np.maximum.reduceat(placed, starts) - np.minimum.reduceat(placed, starts)
        sizes = group_sizes(starts, count)
        axes = np.repeat((widths * bias).argmax(axis=1), sizes)
        order = order[np.argsort(np.repeat(starts * count, sizes) + ranks[axes, order])]
    return order
