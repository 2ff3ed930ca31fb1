"""Solve with the Laplacian of a weighted graph, in time that grows like its size.

Conjugate gradients are preconditioned by aggregation multigrid with the K-cycle of Notay and
Vassilevski. A graph is a list of edges, so that every sweep is one flat loop: on rows of a few
entries each, the mispredicted row ends would cost more than the arithmetic.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32

from remblai._core.compile import compiled

_MOST_DIRECT = 100
_STRONG = 0.25  # An edge is worth contracting if it has this share of its node's strongest.
_LOOSEST = 0.02
_RIDGE = 1e-14


class Graph(NamedTuple):
    """The matrix of Σ weights × (x[tail] − x[head])² + Σ ground × x².

    Each edge is listed with ``tail < head``, as uint32, in order of tail. Edges may repeat.
    """

    tails: np.ndarray
    heads: np.ndarray
    weights: np.ndarray
    ground: np.ndarray


def solve(graph: Graph, rhs: np.ndarray, tol: float, max_iter: int = 60) -> np.ndarray:
    """Solve until the residual's norm is `tol` times that of `rhs`, or for `max_iter` iterations.

    Each connected part of the graph needs some `ground`, or a `rhs` that sums to zero on it.
    """
    return _Level(graph).iterate(rhs, tol, max_iter)


class _Level:
    """A graph, and below it the ever coarser graphs of its groups of nodes."""

    def __init__(self, graph: Graph) -> None:
        self.graph, size = graph, len(graph.ground)
        diagonal = _diagonal(graph)
        self.inverse = 1 / np.where(diagonal > 0, diagonal, np.inf)
        self.coarser: _Level | None = None
        if size <= _MOST_DIRECT:
            self.dense_inverse = _dense_inverse(graph, np.sqrt(self.inverse))
            return
        pairs, halved = _halve(graph, np.zeros(size))
        # Smoothing cannot move a tightly bound pair as one, so two such must stay apart.
        quartets, quartered = _halve(halved, _LOOSEST * np.bincount(pairs, diagonal))
        self.groups, self.coarser = quartets[pairs], _Level(quartered)

    def iterate(self, rhs: np.ndarray, tol: float, max_iter: int) -> np.ndarray:
        """Run flexible conjugate gradients from zero."""
        solution, direction, image = np.zeros((3, len(rhs)))
        residual = rhs.copy()
        for _ in range(max_iter):
            proposal = self.cycle(residual)
            if _advance(self.graph, proposal, direction, image, solution, residual, rhs) <= tol:
                break
        return solution

    def cycle(self, rhs: np.ndarray) -> np.ndarray:
        """Return an approximate solution: smooth, correct on the coarser graph, smooth."""
        if (coarser := self.coarser) is None:
            return self.dense_inverse @ rhs
        solution, rest = np.empty_like(rhs), np.zeros(len(coarser.inverse))
        _descend(self.graph, self.inverse, self.groups, rhs, solution, rest)
        correction = coarser.iterate(rest, 0.25, 2) if coarser.coarser else coarser.cycle(rest)
        _ascend(self.graph, self.inverse, self.groups, solution, correction)
        return solution


def _dense_inverse(graph: Graph, scales: np.ndarray) -> np.ndarray:
    size, both = len(scales), np.outer(scales, scales)
    upper = np.bincount(graph.tails * size + graph.heads, graph.weights, size**2).reshape(size, -1)
    return np.linalg.inv((1 + _RIDGE) * np.eye(size) - (upper + upper.T) * both) * both


def _halve(graph: Graph, demands: np.ndarray) -> tuple[np.ndarray, Graph]:
    """Return each node's group, and the graph of the groups."""
    groups = np.empty(len(graph.ground), np.uint32)
    count = _pair(graph, demands, groups)
    tails, heads, weights = (np.empty_like(part) for part in graph[:3])
    ground = np.zeros(count)
    kept = _contract(graph, groups, Graph(tails, heads, weights, ground))
    return groups, Graph(tails[:kept], heads[:kept], weights[:kept], ground)


def _diagonal(graph: Graph) -> np.ndarray:
    diagonal = graph.ground.copy()
    _add_degrees(graph, diagonal)
    return diagonal


@compiled
def _add_degrees(graph: Graph, sums: np.ndarray) -> None:
    for edge in range(len(graph.weights)):
        sums[graph.tails[edge]] += graph.weights[edge]
        sums[graph.heads[edge]] += graph.weights[edge]


@compiled
def _pair(graph: Graph, demands: np.ndarray, groups: np.ndarray) -> int:
    """Pair nodes along edges that are strong for both; the rest join their strongest neighbour.

    An edge must also meet the demand of one of its ends. Group 0 takes the nodes with no edge and
    no demand, which smoothing alone solves.
    """
    tails, heads, weights, _ = graph
    size = len(groups)
    strongest, closest = np.zeros(size), np.zeros(size, np.uint32)
    for edge in range(len(weights)):
        tail, head, weight = tails[edge], heads[edge], weights[edge]
        closest[tail] = head if weight > strongest[tail] else closest[tail]
        closest[head] = tail if weight > strongest[head] else closest[head]
        strongest[tail] = max(strongest[tail], weight)
        strongest[head] = max(strongest[head], weight)
    for node in range(size):
        groups[node] = size if strongest[node] + demands[node] > 0 else 0

    count, edge = 1, 0
    for node in range(size):
        partner, best = uint32(node), _STRONG * strongest[node]
        while edge < len(weights) and tails[edge] == node:
            head, weight = heads[edge], weights[edge]
            least = max(best, _STRONG * strongest[head], min(demands[node], demands[head]))
            better = (groups[head] == size) & (weight > least)
            partner, best = (head, weight) if better else (partner, best)
            edge += 1
        if groups[node] == size and partner != node:
            groups[node] = groups[partner] = count
            count += 1
    for node in range(size):
        if groups[node] == size:
            host = closest[node] if strongest[node] > demands[node] else uint32(node)
            if groups[host] == size:
                groups[host] = count
                count += 1
            groups[node] = groups[host]
    return count


@compiled
def _contract(graph: Graph, groups: np.ndarray, coarse: Graph) -> int:
    """Fill in the graph of the groups, and return its number of edges."""
    size = len(coarse.ground)
    for node in range(len(groups)):
        coarse.ground[groups[node]] += graph.ground[node]

    ends = np.zeros(size + 1, np.uint32)
    for edge in range(len(graph.weights)):
        ends[min(groups[graph.tails[edge]], groups[graph.heads[edge]]) + 1] += 1
    for group in range(size):
        ends[group + 1] += ends[group]
    for edge in range(len(graph.weights)):
        one, other = groups[graph.tails[edge]], groups[graph.heads[edge]]
        at = ends[min(one, other)]
        ends[min(one, other)] += 1
        coarse.tails[at], coarse.heads[at] = min(one, other), max(one, other)
        coarse.weights[at] = graph.weights[edge]

    last_tail, place, count = np.zeros(size, np.uint32), np.zeros(size, np.uint32), 0
    for edge in range(len(graph.weights)):
        tail, head, weight = coarse.tails[edge], coarse.heads[edge], coarse.weights[edge]
        coarse.tails[count], coarse.heads[count], coarse.weights[count] = tail, head, 0.0
        new = (last_tail[head] != tail + 1) | (head == tail)
        place[head] = count if new else place[head]
        last_tail[head] = tail + 1
        coarse.weights[place[head]] += weight
        count += new & (head != tail)
    return count


@compiled
def _descend(
    graph: Graph,
    inverse: np.ndarray,
    groups: np.ndarray,
    rhs: np.ndarray,
    solution: np.ndarray,
    rest: np.ndarray,
) -> None:
    """Make a forward Gauss-Seidel sweep from zero, and sum its residual over each group."""
    tails, heads, weights, _ = graph
    for node in range(len(rhs)):
        solution[node] = rhs[node] * inverse[node]
    for edge in range(len(weights)):
        solution[heads[edge]] += weights[edge] * inverse[heads[edge]] * solution[tails[edge]]
    for edge in range(len(weights)):
        rest[groups[tails[edge]]] += weights[edge] * solution[heads[edge]]


@compiled
def _ascend(
    graph: Graph,
    inverse: np.ndarray,
    groups: np.ndarray,
    solution: np.ndarray,
    correction: np.ndarray,
) -> None:
    """Add each group's correction, and make a backward Gauss-Seidel sweep."""
    tails, heads, weights, _ = graph
    # The forward sweep left the terms from each node's earlier neighbours in place.
    for edge in range(len(weights)):
        solution[heads[edge]] += (
            weights[edge] * inverse[heads[edge]] * correction[groups[tails[edge]]]
        )
    for edge in range(len(weights) - 1, -1, -1):
        solution[tails[edge]] += weights[edge] * inverse[tails[edge]] * solution[heads[edge]]


@compiled
def _advance(
    graph: Graph,
    proposal: np.ndarray,
    direction: np.ndarray,
    image: np.ndarray,
    solution: np.ndarray,
    residual: np.ndarray,
    rhs: np.ndarray,
) -> float:
    """Step along `proposal` made conjugate to the last direction; return the relative residual."""
    overlap = energy = 0.0
    for node in range(len(rhs)):
        overlap += proposal[node] * image[node]
        energy += direction[node] * image[node]
    share = overlap / energy if energy > 0 else 0.0
    energy = slope = 0.0
    for node in range(len(rhs)):
        direction[node] = proposal[node] - share * direction[node]
        image[node] = graph.ground[node] * direction[node]
        energy += image[node] * direction[node]
        slope += residual[node] * direction[node]
    # Differences first: across a very strong edge, the products would cancel.
    for edge in range(len(graph.weights)):
        drop = direction[graph.tails[edge]] - direction[graph.heads[edge]]
        flux = graph.weights[edge] * drop
        image[graph.tails[edge]] += flux
        image[graph.heads[edge]] -= flux
        energy += flux * drop
    if not energy > 0:
        return 0.0
    length, left, whole = slope / energy, 0.0, 0.0
    for node in range(len(rhs)):
        solution[node] += length * direction[node]
        residual[node] -= length * image[node]
        left += residual[node] ** 2
        whole += rhs[node] ** 2
    return np.sqrt(left / whole)
