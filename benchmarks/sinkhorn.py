"""Entropic transport until 1e-4 of the mass misses its marginal, and the divergence's gradient.

Each library runs all its cases in one process of its own.
"""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np

import remblai
from benchmarks.harness import Row, best_time, isolated, peak_memory
from remblai._core.threads import thread_count

ERROR = 1e-4
timed = partial(best_time, repeats=20, budget=1, warm_up=False)


class Case(NamedTuple):
    """Two sets of points, or else two histograms: on a grid, or with a matrix of `costs`."""

    source: np.ndarray
    target: np.ndarray
    blur: float
    on_points: bool = True
    costs: np.ndarray | None = None
    reach: float | None = None


def clouds(count, ndim=3):
    """Return a filled cube and a thick shell, of extent one."""
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(count, ndim))
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    shell = directions / lengths * rng.uniform(0.3, 0.5, (count, 1))
    return rng.random((count, ndim)), shell + 0.5


def bumps(*shape):
    """Return a narrow and a wide bump, on a faint floor."""
    places = remblai.Grid(shape).points / shape
    pair = [np.exp(-(((places - at) / w) ** 2).sum(1)) + 1e-6 for at, w in ((0.3, 0.1), (0.6, 0.2))]
    return [(masses / masses.sum()).reshape(shape) for masses in pair]


def cases():
    rng, even = np.random.default_rng(0), np.full(1000, 1e-3)
    sizes = (100, 0.05), (1000, 0.05), (4000, 0.05), (100, 0.3), (1000, 0.3)
    return {
        **{f"{n:,} points in 3-D, blur {blur}": Case(*clouds(n), blur) for n, blur in sizes},
        "1,000 points in 3-D, blur 0.05, reach 0.3": Case(*clouds(1000), 0.05, reach=0.3),
        "1,000 points in 64-D, blur 1": Case(*rng.normal(size=(2, 1000, 64)), 1.0),
        "1,000² random costs, blur 0.05": Case(even, even, 0.05, False, rng.random((1000, 1000))),
        "100 bins, blur 2": Case(*bumps(100), 2.0, False),
        "1,000 bins, blur 20": Case(*bumps(1000), 20.0, False),
        "16² images, blur 1": Case(*bumps(16, 16), 1.0, False),
        "48² images, blur 2": Case(*bumps(48, 48), 2.0, False),
    }


def with_remblai(case):
    ends = [remblai.Cloud(end) if case.on_points else end for end in (case.source, case.target)]
    space = None if case.costs is None else remblai.CostMatrix(case.costs)
    options = {"space": space, "blur": case.blur, "reach": case.reach, "tol": ERROR}
    return timed(lambda: remblai.entropic.transport(*ends, **options).cost, warm_up=True)


def with_pot(case):
    import ot

    x, y, blur, on_points, costs, reach = case
    a, b = (np.full(len(end), 1 / len(end)) if on_points else end.ravel() for end in (x, y))
    if costs is None and not on_points:
        costs = ot.dist(remblai.Grid(x.shape).points)

    def solve():
        matrix = ot.dist(x, y) if on_points else costs
        if reach:  # This solver measures the relative change of its scalings.
            return ot.sinkhorn_unbalanced2(a, b, matrix, 2 * blur**2, 2 * reach**2, stopThr=ERROR)
        in_l2 = ERROR / len(a) ** 0.5
        return ot.sinkhorn2(a, b, matrix, 2 * blur**2, stopThr=in_l2, numItermax=10**5)

    with warnings.catch_warnings(action="ignore"):
        return timed(solve)


def with_ott(case):
    """Return the better of the plain iteration and that with momentum."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from ott.geometry import geometry, grid, pointcloud
    from ott.solvers import linear
    from ott.solvers.linear.acceleration import Momentum

    if case.reach:  # OTT's entropy is against another measure, which then changes the plan.
        return None
    gamma = 2 * case.blur**2

    def solve(x, y, costs, momentum):
        a, b = (None, None) if case.on_points else (x.ravel(), y.ravel())
        if case.on_points:
            space = pointcloud.PointCloud(x, y, epsilon=gamma)
        elif costs is None:
            space = grid.Grid(x=[np.arange(float(side)) for side in x.shape], epsilon=gamma)
        else:
            space = geometry.Geometry(costs, epsilon=gamma)
        options = {"threshold": ERROR, "lse_mode": False, "momentum": Momentum(value=momentum)}
        found = linear.solve(space, a, b, **options)
        return found.transport_cost_at_geom(space)

    def attempt(momentum):
        arrays = case.source, case.target, case.costs
        compiled = jax.jit(partial(solve, momentum=momentum)).lower(*arrays).compile()
        return timed(lambda: float(compiled(*arrays)))

    # On the largest cloud the plain iteration takes minutes.
    return min(map(attempt, (1.5,) if len(case.source) > 1000 else (1.0, 1.5)))


def solve_all(solver):
    return {name: solver(case) for name, case in cases().items()}


def transport_rows():
    ours = isolated(solve_all, with_remblai)
    rivals = {"POT": isolated(solve_all, with_pot), "OTT": isolated(solve_all, with_ott)}
    for name, (seconds, cost) in ours.items():
        theirs = {rival: found[name] for rival, found in rivals.items() if found[name]}
        for _, their_cost in theirs.values():
            np.testing.assert_allclose(their_cost, cost, rtol=10 * ERROR, err_msg=name)
        yield Row(name, seconds, {rival: timing for rival, (timing, _) in theirs.items()})


def gradient_rows():
    """GeomLoss anneals for a fixed number of steps, so we take a tolerance that beats its error."""
    import torch
    from geomloss import SamplesLoss

    torch.set_num_threads(thread_count())
    rows = []
    for count, ndim, blur in (100, 3, 0.05), (2000, 3, 0.05), (1000, 64, 0.3):
        x, y = map(torch.tensor, clouds(count, ndim))
        theirs = SamplesLoss(blur=blur, scaling=0.8, backend="tensorized")

        def gradient(loss, x=x, y=y):
            points = x.clone().requires_grad_()
            loss(points, y).backward()
            return points.grad

        def ours(x, y, tol=1e-2, blur=blur):  # GeomLoss halves the cost.
            ends = remblai.Cloud(x), remblai.Cloud(y)
            return remblai.entropic.divergence(*ends, blur=blur, tol=tol) / 2

        reference = gradient(partial(ours, tol=1e-7))
        times, found = zip(*(timed(partial(gradient, f)) for f in (ours, theirs)), strict=True)
        errors = [float((one - reference).norm() / reference.norm()) for one in found]
        name = f"Divergence and gradient, {count:,} points in {ndim}-D, blur {blur}"
        note = "errors of the gradient {:.0e} and {:.0e}".format(*errors)
        rows.append(Row(name, times[0], {"GeomLoss": times[1]}, note))
    return rows


def large_clouds():
    ends = map(remblai.Cloud, clouds(100_000, 2))
    return timed(lambda: remblai.entropic.transport(*ends, blur=0.005, tol=ERROR), repeats=1)[0]


def rows():
    yield from transport_rows()
    yield from isolated(gradient_rows)
    megabytes, seconds = peak_memory(large_clouds)
    yield Row("100,000 points in 2-D, blur 0.005", seconds, note=f"peak {megabytes:,.0f} MB")
