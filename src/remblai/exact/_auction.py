"""Transport by auction, with ε-scaling."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from remblai._core import checks
from remblai._core.errors import InputError
from remblai._core.progress import progress
from remblai.exact import _bidding, _starts
from remblai.exact._bidding import NONE, SPARE_LOT, WAITING, Columns, Lots, Market, Offers, Rows
from remblai.exact._ground import Ground
from remblai.exact._matrices import Dense, Sparse
from remblai.exact._points import Points
from remblai.exact._pricing import cheapest
from remblai.exact._problem import Problem, checked_ends, pose, result, with_empty_cells
from remblai.exact._shortlist import shortlist
from remblai.exact._transport import finish
from remblai.results import SparsePlan, Transport
from remblai.spaces.precision import power
from remblai.spaces.resolve import Space

_MOST_PAIRS = 2**27
_LISTED, _SHRINK = 10, 16
# For each row and column. Unequal masses break into many lots, whose price wars never pay.
_BIDS_IF_EQUAL, _BIDS_IF_UNEQUAL = 64, 4
_RESOLUTION = 2.0**-51


def auction(
    source: Any, target: Any, *, space: Space | None = None, p: float = 2, tol: float = 1e-10
) -> Transport:
    """Return a plan found by auction, whose cost is within `tol` of the least, relatively.

    Each phase leaves the cost at most 2ε above the optimum, for any real costs. ε shrinks until
    that bound meets `tol`, and `gap` is what the potentials then prove. Once bids grow many, as
    they soon do with unequal masses, the simplex finishes from the last prices. The other
    arguments are those of `transport`, which is faster.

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
    if isinstance(work.ground, Points):
        work = work._replace(ground=Dense(work.ground.to_dense(), 0.0))
    sale, prices, bids = _run_phases(work.ground, *_whole_units(*work.masses), tol)
    if sale is not None:
        return _result(problem, work, sale, prices, bids)
    found = finish(problem, work, _starts.Start(v=-prices))
    steps = bids + found.convergence.iterations
    return replace(found, convergence=replace(found.convergence, iterations=steps))


def _run_phases(
    ground: Ground, supply: np.ndarray, demand: np.ndarray, tol: float
) -> tuple[SparsePlan | None, np.ndarray, int]:
    """Return a plan within `tol`, if bids and digits last, with the last prices and the bids."""
    is_equal = (supply == supply[0]).all() and (demand == supply[0]).all()
    most_bids = (_BIDS_IF_EQUAL if is_equal else _BIDS_IF_UNEQUAL) * sum(ground.shape)
    epsilon = 2.0 ** math.frexp((ground.highest - ground.lowest) / 32)[1]
    offers, prices, bids = _offers(ground), np.zeros(len(demand)), 0
    with progress("Auction", 1.0) as report:
        while True:
            market = _open(offers._replace(epsilon=epsilon), supply, demand, prices)
            earlier_bids = bids
            if isinstance(ground, Dense):
                _list_at_once(ground, market)
            while market.marks[WAITING] > 0:
                if bids == most_bids:
                    return None, prices, bids
                market = _with_more_lots(market) if market.marks[SPARE_LOT] == NONE else market
                bids += _bidding.bid(market, most_bids - bids)
                report.update(bids / most_bids, f"{bids:,} bids")
            sale, prices = _close(market)
            costs = ground.costs(sale.rows, sale.columns)
            excess = min(2 * epsilon, sale.masses @ (costs - ground.lowest))
            if excess <= (allowed := tol * (sale.masses @ np.abs(costs))):
                return sale, prices if excess > 0 else 0 * prices, bids
            epsilon /= _SHRINK
            if bids - earlier_bids < 2 * len(supply) and earlier_bids > 0:  # The plan has settled.
                epsilon = min(epsilon, 2.0 ** math.frexp(allowed / 8)[1])
            if epsilon < _RESOLUTION * (prices.max() + np.abs(costs).max()):
                return None, prices, bids


def _result(
    problem: Problem, work: _starts.Work, sale: SparsePlan, prices: np.ndarray, bids: int
) -> Transport:
    ground, rows, columns = work.ground, sale.rows, sale.columns
    # Masses too small for a unit were not sold, and are priced like empty cells.
    v = np.where(np.bincount(columns, minlength=len(prices)) > 0, -prices, -np.inf)
    u = cheapest(ground, v, np.full(len(v), -1), np.full(ground.shape[0], np.inf)).values[:, 0]
    gap = max(float(sale.masses @ (ground.costs(rows, columns) - u[rows] - v[columns])), 0.0)
    pairs = work.kept[0][rows], work.kept[1][columns]
    potentials = u + work.offsets[0], v + work.offsets[1]
    potentials = with_empty_cells(problem, work.kept, potentials, pairs)
    plan = SparsePlan(*pairs, sale.masses, problem.ground.shape)
    return result(problem, plan, potentials, gap, bids, True)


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


def _close(market: Market) -> tuple[SparsePlan, np.ndarray]:
    """Return the lots as a plan, and each column's lowest price, from zero up."""
    lots = Lots(*(field[market.lots.amount > 0] for field in market.lots))
    columns, prices = market.offers.columns[lots.entry], np.full(len(market.columns.floor), np.inf)
    np.minimum.at(prices, columns, market.rows.level[lots.owner] - lots.cost)
    prices = np.where(prices < np.inf, prices - prices.min(), 0.0)
    shape = len(market.rows.level), len(prices)
    return SparsePlan(lots.owner, columns, lots.amount / lots.amount.sum(), shape), prices
