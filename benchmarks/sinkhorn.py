"""Entropic transport between clouds, until 1e-4 of the mass misses its marginal."""

import numpy as np

import remblai
from benchmarks.harness import Row, best_time, isolated, peak_memory

ERROR = 1e-4


def clouds(count, ndim=3):
    """Return a filled cube and a thick shell, of extent one."""
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(count, ndim))
    directions *= rng.uniform(0.3, 0.5, (count, 1)) / np.linalg.norm(
        directions, axis=1, keepdims=True
    )
    return rng.random((count, ndim)), directions + 0.5


def time_remblai(x, y, blur, warm_up=True):
    ends = remblai.Cloud(x), remblai.Cloud(y)
    return best_time(
        lambda: remblai.entropic.transport(*ends, blur=blur, tol=ERROR).cost,
        budget=3,
        warm_up=warm_up,
    )


def time_pot(x, y, blur):
    import ot

    masses = np.full(len(x), 1 / len(x))
    limits = {"stopThr": ERROR / len(x) ** 0.5, "numItermax": 10**5}  # POT measures in L2.
    return best_time(
        lambda: float(ot.sinkhorn2(masses, masses, ot.dist(x, y), 2 * blur**2, **limits)),
        budget=3,
        warm_up=False,
    )


def time_ott(x, y, blur):
    import jax

    jax.config.update("jax_enable_x64", True)
    from ott.geometry.pointcloud import PointCloud
    from ott.solvers import linear
    from ott.solvers.linear.acceleration import Momentum

    @jax.jit
    def solve(x, y):
        geometry = PointCloud(x, y, epsilon=2 * blur**2)
        return linear.solve(
            geometry, threshold=ERROR, lse_mode=False, momentum=Momentum(value=1.5)
        ).primal_cost

    compiled = solve.lower(x, y).compile()
    return best_time(lambda: float(compiled(x, y)), budget=3, warm_up=False)


def time_geomloss(x, y, blur):
    """GeomLoss anneals for a fixed number of steps, and ends far less accurate than the others."""
    import torch
    from geomloss import SamplesLoss

    loss = SamplesLoss(blur=blur, scaling=0.8, debias=False, backend="tensorized")
    return best_time(lambda: loss(torch.tensor(x), torch.tensor(y)), budget=3, warm_up=False)[0]


def rows():
    for count in (100, 1000, 4000):
        problem = *clouds(count), 0.05
        ours, cost = isolated(time_remblai, *problem)
        rivals = {}
        for name, timer in (("POT", time_pot), ("OTT", time_ott)):
            rivals[name], their_cost = isolated(timer, *problem)
            np.testing.assert_allclose(their_cost, cost, rtol=10 * ERROR)
        rivals["GeomLoss"] = isolated(time_geomloss, *problem)
        yield Row(f"{count:,} points in 3-D, blur 0.05", ours, rivals)
    megabytes, (seconds, _) = peak_memory(time_remblai, *clouds(100_000, 2), 0.005, False)
    yield Row("100,000 points in 2-D, blur 0.005", seconds, note=f"peak {megabytes:,.0f} MB")
