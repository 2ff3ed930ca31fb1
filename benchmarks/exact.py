"""The exact solvers, beside POT, SciPy, lap and HiGHS."""

from functools import partial

import numpy as np

from benchmarks._transport_rivals import compare, pot
from benchmarks.harness import Row, best_time, data_path, peak_memory
from remblai import Cloud, CostMatrix, Grid, exact

CLASSES = ("ClassicImages", "GRFmoderate", "MicroscopyImages", "Shapes", "WhiteNoise")


def rows():
    yield from dotmark()
    yield from clouds()
    yield from circles()
    yield stars()
    yield from matrices()
    yield from auctions()
    yield from sparse_matrices()
    yield from assignments()
    yield from small_problems()
    yield from partial_plans()
    yield from several_marginals()


def squared_distances(x, y):
    import ot

    return ot.dist(x, y)


def simplex(*ends, **options):
    return exact.transport(*ends, **options).cost


def on_matrix(a, b, costs, solve=exact.transport):
    return solve(a, b, space=CostMatrix(costs)).cost


def images(kind, side):
    folder = data_path("histograms", "dotmark", kind)
    return [np.loadtxt(folder / f"data{side}_100{k}.csv", delimiter=",") for k in (1, 2)]


def dotmark(sides=(32, 64), large=(128, 256)):
    for side in sides:
        points = Grid((side, side)).points
        costs = squared_distances(points, points)
        for kind in CLASSES:
            a, b = images(kind, side)
            rivals = {"POT": partial(pot, a, b, costs)}
            yield compare(f"DOTmark {kind}, {side}²", partial(simplex, a, b), rivals)
    first = best_time(partial(simplex, *images(CLASSES[0], 64)))[0]
    for side in large:
        megabytes, seconds = peak_memory(timed, *images(CLASSES[0], side))
        growth = np.log(seconds / first) / np.log(side**2 / 64**2)
        note = f"{megabytes:.0f} MB; from 64², time grows as pixels^{growth:.2f}"
        yield Row(f"DOTmark {CLASSES[0]}, {side}²", seconds, note=note)


def timed(source, target):
    exact.transport(*np.random.default_rng(0).random((2, 20, 20)))
    return best_time(partial(simplex, source, target), repeats=1, warm_up=False)[0]


def clouds(count=10_000, large=100_000):
    rng = np.random.default_rng(0)
    x, y, ones = rng.normal(size=(count, 3)), rng.random((count, 3)), np.ones(count)
    rivals = {"POT": partial(pot, ones, ones, squared_distances(x, y))}
    yield compare(f"{count:,} points in 3-D", partial(simplex, Cloud(x), Cloud(y)), rivals)
    ends = Cloud(rng.normal(size=(large, 2))), Cloud(rng.random((large, 2)))
    megabytes, seconds = peak_memory(timed, *ends)
    yield Row(f"{large:,} points in 2-D", seconds, note=f"{megabytes:.0f} MB")


def circles():
    import ot

    for count in 30, 30_000:
        (a, b), cells = np.random.default_rng(9).dirichlet(np.ones(count), 2), np.arange(count)
        ours = partial(simplex, a, b, space=Grid(count, 1 / count, periodic=True))
        rival = partial(ot.wasserstein_circle, cells / count, cells / count, a, b, p=2)
        yield compare(f"A circle of {count:,} cells", ours, {"POT": rival})


def stars(side=1000, count=100):
    images, rng = np.zeros((2, side, side)), np.random.default_rng(10)
    for image in images:
        image.flat[rng.choice(side**2, count)] = 1
    seconds, _ = best_time(partial(simplex, *images))
    return Row(f"{count} stars on {side}², with potentials for all cells", seconds)


def unstructured(count):
    rng, odd = np.random.default_rng(1), count // 2 + 1
    yield f"{count:,} × {count:,} random", rng.random((count, count))
    yield f"{odd:,} × {odd:,} random", rng.random((odd, odd))
    yield f"{odd:,} × {odd:,} tied", np.floor(1000 * rng.random((odd, odd)))
    yield f"{count // 8:,} × {count:,} random", rng.random((count // 8, count))
    yield f"{odd:,} × {odd:,} squared distances", squared_distances(*rng.random((2, odd, 2)))


def matrices(count=4000):
    rng = np.random.default_rng(2)
    for name, costs in unstructured(count):
        problem = *map(rng.random, costs.shape), costs
        rivals = {"POT": partial(pot, *problem)}
        yield compare(f"Transport, {name}", partial(on_matrix, *problem), rivals)


def auctions():
    rng = np.random.default_rng(7)
    for count in 200, 2000:
        costs = rng.random((count, count))
        for name, masses in ("equal", np.ones), ("random", rng.random):
            problem = *map(masses, costs.shape), costs
            ours = partial(on_matrix, *problem, exact.auction)
            case = f"Auction, {count:,} a side, {name} masses"
            yield compare(case, ours, {"POT": partial(pot, *problem)})


def sparse_costs(count, rng):
    from scipy import sparse

    pairs = np.arange(count).repeat(10), rng.integers(0, count, 10 * count)
    graph = sparse.coo_matrix((rng.random(10 * count), pairs), (count, count))
    return (graph + 5 * sparse.eye(count)).tocoo()


def sparse_matrices(count=12_000):
    rng = np.random.default_rng(6)
    costs = sparse_costs(count, rng)
    for name, masses in ("equal", np.ones(count)), ("random", rng.integers(1, 1000, count)):
        problem = masses, masses, costs
        case = f"Transport, sparse, {count:,} a side, {name} masses"
        yield compare(case, partial(on_matrix, *problem), {"POT": partial(pot, *problem)})
    yield sparse_assignment(costs.tocsr())
    yield sparse_assignment(sparse_costs(300, rng).tocsr())


def sparse_assignment(matrix):
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    count = matrix.shape[0]
    return compare(
        f"Assignment, sparse, {count:,} a side",
        lambda: np.sum(matrix[np.arange(count), exact.assign(matrix)]),
        {"SciPy": lambda: np.sum(matrix[min_weight_full_bipartite_matching(matrix)])},
    )


def assignment(name, matrices):
    """Take the mean over several small matrices, as a processor would learn one's branches."""
    import lap
    from scipy.optimize import linear_sum_assignment

    is_wide, times, totals = matrices.shape[1] != matrices.shape[2], {}, []
    for solver, solve in {
        "remblai": lambda: [exact.assign(costs) for costs in matrices],
        "SciPy": lambda: [linear_sum_assignment(costs)[1] for costs in matrices],
        "lap": lambda: [lap.lapjv(costs, is_wide, return_cost=False)[0] for costs in matrices],
    }.items():
        seconds, columns = best_time(solve, budget=1, warm_up=solver == "remblai")
        times[solver] = seconds / len(matrices)
        totals.append(np.take_along_axis(matrices, np.array(columns)[..., None], axis=2).sum())
    np.testing.assert_allclose(totals, totals[0], rtol=1e-9)
    return Row(f"Assignment, {name}", times.pop("remblai"), times)


def assignments(count=4000):
    for name, costs in unstructured(count):
        yield assignment(name, costs[None])


def small_clouds(x, y, a, b):
    def ours():
        return simplex(Cloud(x, a), Cloud(y, b))

    rivals = {"POT": lambda: pot(a, b, squared_distances(x, y))}
    sizes = len(x) if len(x) == len(y) else f"{len(x):,} × {len(y):,}"
    return compare(f"{sizes} points in {x.shape[1]}-D", ours, rivals, repeats=50)


def small_problems():
    rng = np.random.default_rng(3)
    for count in 10, 30, 100, 300:
        yield small_clouds(*rng.random((2, count, 2)), *rng.random((2, count)))
        yield assignment(f"{count} × {count} random", rng.random((3000 // count, count, count)))
    yield small_clouds(*rng.random((2, 200, 50)), *rng.random((2, 200)))
    yield small_clouds(*map(rng.random, [(10, 2), (1000, 2), 10, 1000]))
    for side in 8, 16:
        (a, b), points = rng.random((2, side, side)), Grid((side, side)).points
        rivals = {"POT": partial(pot, a, b, squared_distances(points, points))}
        yield compare(f"White noise, {side}²", partial(simplex, a, b), rivals, repeats=50)


def half_of(x, y):
    from ot.partial import partial_wasserstein2

    masses = np.full(len(x), 1 / len(x))
    rival = partial(partial_wasserstein2, masses, masses, m=0.5, numItermax=10**12)
    return compare(
        f"Half the mass of {len(x):,} points in 2-D",
        lambda: exact.partial(Cloud(x), Cloud(y), 0.5).cost,
        {"POT": lambda: rival(squared_distances(x, y))},
    )


def partial_plans():
    for count in 100, 2000:
        yield half_of(*np.random.default_rng(8).random((2, count, 2)))


def whole_program(costs):
    """Return the least cost of a joint plan of equal masses, by HiGHS on all the tuples."""
    from scipy import sparse
    from scipy.optimize import linprog

    cells, count = np.indices(costs.shape).reshape(costs.ndim, -1), len(costs)
    sums = sparse.vstack([sparse.eye_array(count).tocsc()[:, index] for index in cells])
    return linprog(costs.ravel(), A_eq=sums, b_eq=np.ones(costs.ndim * count)).fun / count


def barycenter_of_three(points):
    def ours():
        found = exact.barycenter([Cloud(cloud) for cloud in points])
        squares = np.square(found.points).sum(axis=1)
        return np.square(points).sum(axis=2).mean() - found.masses @ squares

    def rival():
        tuples = np.broadcast_arrays(points[0, :, None, None], points[1, :, None], points[2])
        return whole_program(np.var(tuples, axis=0).sum(axis=-1))

    return compare(
        f"Barycenter of 3 × {points.shape[1]} points", ours, {"HiGHS, all tuples": rival}
    )


def joint_plan(costs):
    return compare(
        f"Joint plan of 3 × {len(costs)} cells",
        lambda: exact.multimarginal(np.ones((3, len(costs))), costs).cost,
        {"HiGHS, all tuples": partial(whole_program, costs)},
    )


def several_marginals():
    rng = np.random.default_rng(5)
    for count in 40, 8:
        yield barycenter_of_three(rng.random((3, count, 2)))
        yield joint_plan(rng.random((count,) * 3))
