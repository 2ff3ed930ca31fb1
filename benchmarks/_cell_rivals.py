"""Time one rival on a saved problem: python _cell_rivals.py NAME PROBLEM.npz.

It imports nothing of ours, so that it can run in the rival's own environment.
"""

import sys
import time

import numpy as np


def sdot(density, sites, tol):
    import jax
    from sdot import Image, SumOfDiracs, ot_solve

    jax.config.update("jax_enable_x64", True)
    ot_solve(SumOfDiracs(sites), Image(density), tol=tol / len(sites))


def pysdot(density, sites, tol):
    from pysdot import OptimalTransport
    from pysdot.domain_types import ScaledImage

    count, ndim = sites.shape
    image = ScaledImage(np.zeros(ndim), np.ones(ndim), density.T / density.mean())
    masses = np.full(count, 1 / count)
    problem = OptimalTransport(
        sites,
        np.zeros(count),
        image,
        masses,
        obj_max_dw=0,
        obj_max_dm=tol / count,
        linear_solver="Scipy",
    )
    problem.adjust_weights()
    if not problem.delta_m[-1] <= tol / count:
        raise RuntimeError("not converged")


def _pysdot_diagram(sites):
    from pysdot import PowerDiagram
    from pysdot.domain_types import ConvexPolyhedraAssembly

    box = ConvexPolyhedraAssembly()
    box.add_box(np.zeros(sites.shape[1]), np.ones(sites.shape[1]), cut_id=0)
    return PowerDiagram(sites, np.zeros(len(sites)), box)


def pysdot_diagram(density, sites, tol):
    diagram = _pysdot_diagram(sites)
    return diagram.integrals(), diagram.centroids(), diagram.second_order_moments()


def pysdot_lloyd(density, sites, tol):
    """Stop as `quantize` does, taking the cells' radius to be that of hexagons."""
    diagram, off_centre = _pysdot_diagram(sites), np.inf
    while off_centre > tol:
        centroids = diagram.centroids()
        off_centre = np.sqrt(((centroids - diagram.get_positions()) ** 2).sum() / 0.1604)
        diagram.set_positions(centroids)


def main(name, path):
    """Print a line once warm, and then the best time."""
    solvers = (sdot, pysdot, pysdot_diagram, pysdot_lloyd)
    solve, problem = {solver.__name__: solver for solver in solvers}[name], np.load(path)
    density, sites, tol = problem["density"], problem["sites"], float(problem["tol"])
    solve(np.ones_like(density), np.random.default_rng(0).random((50, sites.shape[1])), tol)
    print("warm", flush=True)
    times = []
    while sum(times) < 1 and len(times) < 20:
        started = time.perf_counter()
        solve(density, sites, tol)
        times.append(time.perf_counter() - started)
    print(min(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
