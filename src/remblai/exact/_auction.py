"""Transport by auction, with ε-scaling."""

import math
from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.errors import ConvergenceError, InputError
from remblai._core.progress import progress
from remblai.exact import _bidding, _rounds, _starts
from remblai.exact._bidding import NONE, SPARE_LOT, WAITING, Columns, Lots, Market, Offers, Rows
from remblai.exact._ground import Ground
from remblai.exact._matrices import Dense, Sparse
from remblai.exact._points import Points
from remblai.exact._pricing import cheapest
from remblai.exact._problem import checked_ends, pose, result, with_empty_cells
from remblai.exact._shortlist import shortlist
from remblai.results import SparsePlan, Transport
from remblai.spaces.precision import power
from remblai.spaces.resolve import Space

_MOST_PAIRS = 2**27
_LISTED = 10
_RESOLUTION = 2.0**-51


def auction(
    source: Any, target: Any, *, space: Space | None = None, p: float = 2, tol: float = 1e-10
) -> Transport:
    """Return a plan found by auction, whose cost is within `tol` of the least, relatively.

    Each phase leaves the cost at most 2ε above the optimum, for any real costs. ε shrinks until
    that bound meets `tol`, and `gap` is what the potentials then prove. The other arguments are
    those of `transport`, which is faster on points and grids.

    Examples
    --------
    >>> from remblai import CostMatrix
    >>> auction([3, 1], [2, 2], space=CostMatrix([[0, 2], [1, 0]])).cost
    0.5
    """
    problem, tol = pose(*checked_ends(source, target, space), power(p)), checks.positive(tol, "tol")
    if (count := _pair_count(problem.ground, problem.supply, problem.demand)) > _MOST_PAIRS:
        raise InputError(
            f"source and target make {count:,} pairs, over the auction's limit of "
            f"{_MOST_PAIRS:,}; use exact.transport"
        )
    work = _starts.prepare(problem, 1.0)
    ground = Dense(work.ground.matrix(), 0.0) if isinstance(work.ground, Points) else work.ground
    offers, (supply, demand) = _offers(ground), _whole_units(*work.masses)
    if len(offers.costs) < math.prod(ground.shape) or offers.costs.max() == np.inf:
        supply, demand = _feasible_units(work._replace(ground=ground))

    first = epsilon = 2.0 ** math.frexp((ground.highest - ground.lowest) / 32)[1]
    # Unequal masses break into many lots, whose price wars call for gentler steps.
    shrink = 16 if (supply == supply[0]).all() and (demand == supply[0]).all() else 4
    prices, bids = np.zeros(len(demand)), 0
    with progress("Auction", 1.0) as report:
        while True:
            market = _open(offers._replace(epsilon=epsilon), supply, demand, prices)
            if isinstance(ground, Dense):
                _list_at_once(ground, market)
            while market.marks[WAITING] > 0:
                market = _with_more_lots(market) if market.marks[SPARE_LOT] == NONE else market
                bids += _bidding.bid(market)
                report.update(math.log(epsilon / first, tol / 1e3), f"{bids:,} bids")
            rows, columns, shares, prices = _close(market)
            costs = ground.costs(rows, columns)
            is_met = min(2 * epsilon, shares @ (costs - ground.lowest)) <= tol * (
                shares @ np.abs(costs)
            )
            if is_met or epsilon / shrink < _RESOLUTION * (prices.max() + np.abs(costs).max()):
                break
            epsilon /= shrink

    v = -prices if (costs > ground.lowest).any() else np.zeros(len(prices))
    v[demand == 0] = -np.inf  # Masses too small for a unit are priced like empty cells.
    u = cheapest(ground, v, np.full(len(v), -1), np.full(len(supply), np.inf)).values[:, 0]
    gap = max(float(shares @ (costs - u[rows] - v[columns])), 0.0)
    is_met = is_met or gap <= tol * (shares @ np.abs(costs))
    pairs = work.kept[0][rows], work.kept[1][columns]
    potentials = with_empty_cells(
        problem, work.kept, (u + work.offsets[0], v + work.offsets[1]), pairs
    )
    plan = SparsePlan(*pairs, shares, problem.ground.shape)
    found = result(problem, plan, potentials, gap, bids, bool(is_met))
    if not is_met:
        raise ConvergenceError(
            f"the prices ran out of digits at a gap of {found.gap:.3g}; raise tol, or use "
            "exact.transport",
            found,
        )
    return found


def _pair_count(ground: Ground, supply: np.ndarray, demand: np.ndarray) -> int:
    if isinstance(ground, Sparse):
        return len(ground.columns)
    return int(np.count_nonzero(supply)) * int(np.count_nonzero(demand))


def _offers(ground: Ground) -> Offers:
    if isinstance(ground, Sparse):
        return Offers(ground.starts, ground.columns, ground.matrix.data, 1.0)
    assert isinstance(ground, Dense)
    n_rows, n_columns = ground.shape
    columns = np.tile(np.arange(n_columns, dtype=np.int32), n_rows)
    return Offers(np.arange(n_rows + 1) * n_columns, columns, ground.matrix.ravel(), 1.0)


def _whole_units(supply: np.ndarray, demand: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count masses in 2⁶⁰ or so units. Counts stay exact; the heaviest cell takes any rounding."""
    exponent = 61 - math.frexp(supply.sum())[1]
    supply, demand = (np.ldexp(masses, exponent).astype(np.int64) for masses in (supply, demand))
    supply[supply.argmax()] += demand.sum() - supply.sum()
    return supply, demand


def _feasible_units(work: _starts.Work) -> tuple[np.ndarray, np.ndarray]:
    """Return the marginals of some plan of whole units on the allowed pairs, or refuse.

    Prices would rise for ever if any unit had nowhere to go, even one left over by rounding.
    """
    ground = work.ground
    if isinstance(ground, Sparse):
        ground = Sparse(ground.matrix.copy(), 0.0)
        ground.matrix.data[ground.matrix.data < np.inf] = 0
    elif isinstance(ground, Dense):
        ground = Dense(np.where(ground.matrix < np.inf, 0.0, np.inf), 0.0)
    with progress("Checking the allowed pairs") as report:
        effort = _rounds.Effort(report)
        basis, candidates = _starts.first_basis(work._replace(ground=ground), None, effort)
        basis = _rounds.solve(ground, work.masses, basis, candidates, effort).basis
    flows = np.where(_rounds.shares(ground, basis, work.masses) > 0, basis.flows.real, 0)
    units = _whole_units(flows, flows)[0]
    supply, demand = (np.zeros(count, np.int64) for count in ground.shape)
    np.add.at(supply, basis.rows, units)
    np.add.at(demand, basis.columns, units)
    return supply, demand


def _open(offers: Offers, supply: np.ndarray, demand: np.ndarray, prices: np.ndarray) -> Market:
    """Return a market with nothing sold, at the last phase's prices."""
    bidders = np.flatnonzero(supply)
    unlisted = shortlist(np.full(len(supply), -np.inf), _LISTED, 0.0)
    rows = Rows(
        supply.copy(), np.full(len(supply), -np.inf), np.resize(bidders, len(supply)), unlisted
    )
    columns = Columns(
        demand.copy(), np.where(demand > 0, prices, np.inf), np.full(len(demand), NONE)
    )
    lots = _spare_lots(0, 2 * (len(supply) + len(demand)))
    return Market(offers, rows, columns, lots, np.array([0, len(bidders), 0]))


def _list_at_once(ground: Dense, market: Market) -> None:
    """Fill all the shortlists with the vectorised scan, which does not round the costs down."""
    best, (n_rows, n_columns) = market.rows.best, ground.shape
    best.values[:] = np.inf
    ground.offer(best, -market.columns.floor, np.full(n_columns, -1))
    best.values[:] -= market.offers.epsilon
    best.columns[:] += (best.columns != NONE) * market.offers.starts[:n_rows, None]


def _spare_lots(start: int, stop: int) -> Lots:
    owner, entry, amount = np.zeros((3, stop - start), np.int64)
    return Lots(
        owner, entry, amount, np.zeros(stop - start), np.append(np.arange(start + 1, stop), NONE)
    )


def _with_more_lots(market: Market) -> Market:
    count = market.marks[SPARE_LOT] = len(market.lots.owner)
    both = zip(market.lots, _spare_lots(count, 2 * count), strict=True)
    return market._replace(lots=Lots(*map(np.concatenate, both)))


def _close(market: Market) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the lots' rows, columns and shares, and each column's lowest price, from zero up."""
    lots = Lots(*(field[market.lots.amount > 0] for field in market.lots))
    columns, prices = market.offers.columns[lots.entry], np.full(len(market.columns.floor), np.inf)
    np.minimum.at(prices, columns, market.rows.level[lots.owner] - lots.cost)
    prices = np.where(prices < np.inf, prices - prices.min(), 0.0)
    return lots.owner, columns, lots.amount / lots.amount.sum(), prices
