"""The exact solvers and the closed forms, beside POT, SciPy, lap and HiGHS."""

from functools import partial

import numpy as np

from benchmarks.harness import Row, best_time, data_path, peak_memory
from remblai import Cloud, CostMatrix, Gaussian, Grid, exact, gaussian, line

CLASSES = ("ClassicImages", "GRFmoderate", "MicroscopyImages", "Shapes", "WhiteNoise")


def rows():
    yield from dotmark()
    yield from clouds()
    yield from matrices()
    yield from sparse_matrices()
    yield from assignments()
    yield from small_problems()
    yield from closed_forms()
    yield from barycenters()


def compare(case, ours, rivals, repeats=5, rtol=1e-9):
    """Time calls that each return a cost, and check that the costs agree."""
    seconds, cost = best_time(ours, repeats=repeats, budget=2)
    times = {}
    for name, rival in rivals.items():
        times[name], other = best_time(rival, repeats=repeats, budget=1, warm_up=False)
        np.testing.assert_allclose(cost, other, rtol=rtol, err_msg=f"{case}: {name}")
    return Row(case, seconds, times)


def pot(a, b, costs):
    import ot

    return ot.emd2(a.ravel() / a.sum(), b.ravel() / b.sum(), costs, numItermax=10**12)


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
    costs = rng.random((count // 2, count // 2))
    for name, masses in ("equal", np.ones), ("random", rng.random):
        problem = *map(masses, costs.shape), costs
        ours, rivals = partial(on_matrix, *problem, exact.auction), {"POT": partial(pot, *problem)}
        yield compare(f"Auction, {count // 2:,} a side, {name} masses", ours, rivals)


def sparse_matrices(count=12_000):
    from scipy import sparse

    rng = np.random.default_rng(6)
    pairs = np.arange(count).repeat(10), rng.integers(0, count, 10 * count)
    graph = sparse.coo_matrix((rng.random(10 * count), pairs), (count, count))
    costs = (graph + 5 * sparse.eye(count)).tocoo()
    for name, masses in ("equal", np.ones(count)), ("random", rng.integers(1, 1000, count)):
        problem = masses, masses, costs
        case = f"Transport, sparse, {count:,} a side, {name} masses"
        yield compare(case, partial(on_matrix, *problem), {"POT": partial(pot, *problem)})


def assignment(name, costs, repeats=5):
    import lap
    from scipy.optimize import linear_sum_assignment

    every, is_wide = np.arange(len(costs)), costs.shape[0] != costs.shape[1]
    rivals = {
        "SciPy": lambda: np.sum(costs[every, linear_sum_assignment(costs)[1]]),
        "lap": lambda: np.sum(costs[every, lap.lapjv(costs, is_wide, return_cost=False)[0]]),
    }
    return compare(
        f"Assignment, {name}", lambda: np.sum(costs[every, exact.assign(costs)]), rivals, repeats
    )


def assignments(count=4000):
    for name, costs in unstructured(count):
        yield assignment(name, costs)


def small_clouds(x, y, a, b):
    def ours():
        return simplex(Cloud(x, a), Cloud(y, b))

    rivals = {"POT": lambda: pot(a, b, squared_distances(x, y))}
    return compare(f"{len(x)} points in 2-D", ours, rivals, repeats=50)


def small_problems():
    rng = np.random.default_rng(3)
    for count in 10, 30, 100, 300:
        yield small_clouds(*rng.random((2, count, 2)), *rng.random((2, count)))
        yield assignment(f"{count} × {count} random", rng.random((count, count)), repeats=50)


def on_the_line(x, y, a, b):
    return line.distance(Cloud(x, a), Cloud(y, b), p=1)


def closed_forms(count=10**6):
    import ot
    from scipy.stats import wasserstein_distance

    rng = np.random.default_rng(4)
    x, y = rng.normal(size=count), rng.random(count)
    for name, (a, b) in ("", (None, None)), ("weighted ", rng.dirichlet(np.ones(count), 2)):
        rivals = {
            "SciPy": partial(wasserstein_distance, x, y, a, b),
            "POT": partial(ot.wasserstein_1d, x, y, a, b),
        }
        case = f"{count:,} {name}samples on the line"
        yield compare(case, partial(on_the_line, x, y, a, b), rivals)

    means, factors = rng.normal(size=(5, 200)), rng.normal(size=(5, 200, 400))
    covariances = factors @ factors.mT
    yield compare(
        "Two Gaussians in 200-D",
        lambda: gaussian.transport(*map(Gaussian, means[:2], covariances)).distance,
        {"POT": partial(ot.gaussian.bures_wasserstein_distance, *means[:2], *covariances[:2])},
    )
    pots = partial(ot.gaussian.bures_wasserstein_barycenter, means, covariances, eps=1e-7)
    yield compare(
        "Barycenter of five Gaussians in 200-D",
        lambda: np.trace(gaussian.barycenter(list(map(Gaussian, means, covariances))).covariance),
        {"POT": lambda: np.trace(pots()[1])},
    )


def barycenters(count=40):
    from scipy import sparse
    from scipy.optimize import linprog

    points = np.random.default_rng(5).random((3, count, 2))

    def ours():
        found = exact.barycenter([Cloud(cloud) for cloud in points])
        squares = np.square(found.points).sum(axis=1)
        return np.square(points).sum(axis=2).mean() - found.masses @ squares

    def whole_program():
        cells = np.indices((count,) * 3).reshape(3, -1)
        costs = np.var([cloud[index] for cloud, index in zip(points, cells, strict=True)], axis=0)
        sums = sparse.vstack([sparse.eye_array(count).tocsc()[:, index] for index in cells])
        return linprog(costs.sum(axis=1), A_eq=sums, b_eq=np.ones(3 * count)).fun / count

    yield compare(f"Barycenter of 3 × {count} points", ours, {"HiGHS, all tuples": whole_program})
