"""Barycenters on grids and meshes, to an L1 error of 1e-3 from a tightly converged reference.

Rivals run the plain iteration without debiasing. Most would need hours, so we count its steps on
our own kernel, up to a cap, and multiply by the rival's measured time for one step.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

import remblai
from benchmarks.harness import Row, best_time, data_path, isolated, peak_memory
from remblai.entropic._heat import solve_count
from remblai.entropic._kernels import default_blur, make_kernel
from remblai.spaces.laplacian import laplacian

ERROR = 1e-3
MOST_STEPS = {128: 3000, 512: 300}


def silhouettes(side):
    images = remblai.io.read_histograms([data_path("histograms", "shapes")]).masses
    images = np.kron(images, np.ones((side // 128, side // 128)))
    return images / images.sum(axis=(1, 2), keepdims=True)


def plain_steps(images, blur, reference, most):
    kernel = make_kernel(remblai.Grid(reference.shape), blur, reference)
    with np.errstate(divide="ignore"):
        logs, beta = (
            np.log(images.reshape(len(images), -1)),
            np.zeros((len(images), reference.size)),
        )
    for step in range(1, most):
        psi = kernel.softmin(logs - kernel.softmin(beta))
        beta = psi.mean(axis=0) - psi
        if abs(np.exp(psi.mean(axis=0)) - reference.ravel()).sum() <= ERROR:
            return step
    return most


def time_pot(images, blur, n_steps, reference):
    """Return seconds for the plain mode if it is right, and else for the log mode."""
    import ot

    def run(method, steps):
        regularisation = 2 * blur**2 / (len(images[0]) - 1) ** 2
        with warnings.catch_warnings(action="ignore"):
            return ot.bregman.convolutional_barycenter2d(
                images, regularisation, method=method, numItermax=steps, stopThr=0, stabThr=0
            )

    if np.isfinite(run("sinkhorn", min(n_steps, 20))).all():
        seconds, found = best_time(lambda: run("sinkhorn", n_steps), repeats=1, warm_up=False)
        if abs(found - reference).sum() <= 2 * ERROR:
            return "POT", seconds
    if len(images[0]) > 128:  # One step takes 20 s and several GB.
        return None
    return "POT log", best_time(lambda: run("sinkhorn_log", 2), repeats=1, warm_up=False)[
        0
    ] * n_steps / 2


def ott_step(images):
    import jax

    jax.config.update("jax_enable_x64", True)
    from ott.geometry.grid import Grid

    geometry = Grid(x=[np.arange(float(side)) for side in images.shape[1:]], epsilon=8.0)
    smooth = jax.jit(jax.vmap(lambda g: geometry.apply_lse_kernel(0 * g, g, 8.0, axis=1)[0]))
    potentials = images.reshape(len(images), -1)
    return 2 * best_time(lambda: smooth(potentials).block_until_ready(), repeats=2, budget=2)[0]


def grid_rows(side):
    images = silhouettes(side)
    step = isolated(ott_step, images)
    for blur in (1, 2, 4):

        def solve(tol, blur=blur):
            return remblai.entropic.barycenter(images, blur=blur, debias=False, tol=tol).masses

        reference = solve(ERROR / 10)
        ours, found = best_time(lambda: solve(ERROR), repeats=3, budget=3, warm_up=False)
        n_steps = plain_steps(images, blur, reference, MOST_STEPS[side])
        rivals = dict(
            filter(None, [("OTT", step * n_steps), time_pot(images, blur, n_steps, reference)])
        )
        count = f"{'over ' * (n_steps == MOST_STEPS[side])}{n_steps}"
        note = f"error {abs(found - reference).sum():.0e}; rivals need {count} steps"
        yield Row(f"4 silhouettes, {side}², blur {blur}", ours, rivals, note)


def splu_loop(mesh, bumps, blur, reference):
    (stiffness, areas), k = laplacian(mesh), solve_count(mesh, 2 * blur**2)
    factor = splu((sparse.diags_array(areas) + stiffness * (blur**2 / 2 / k)).tocsc())

    def heat(masses):
        for _ in range(k):
            density = factor.solve(masses)
            masses = areas[:, None] * density
        return density

    scalings = np.ones(bumps.T.shape)
    for _ in range(200):
        smoothed = heat(bumps.T / heat(scalings))
        mean = np.exp(np.log(smoothed).mean(axis=1)) * mesh.areas
        scalings = mean[:, None] / smoothed
        if abs(mean - reference).sum() <= ERROR:
            return mean
    raise AssertionError("the plain loop does not reach our barycenter")


def mesh_row():
    mesh = remblai.io.read_mesh(data_path("meshes", "stanford-bunny.obj"))
    used = np.flatnonzero(mesh.areas)
    mesh = remblai.Mesh(mesh.vertices[used], np.searchsorted(used, mesh.faces))
    centres = mesh.points[
        [mesh.points[:, 0].argmin(), mesh.points[:, 0].argmax(), mesh.points[:, 2].argmax()]
    ]
    bumps = (
        np.exp(-((mesh.points - centres[:, None]) ** 2).sum(axis=2) * (12 / mesh.diameter) ** 2)
        * mesh.areas
    )
    bumps /= bumps.sum(axis=1, keepdims=True)

    def solve(tol):
        return remblai.entropic.barycenter(bumps, space=mesh, debias=False, tol=tol).masses

    reference, once = solve(ERROR / 100), {"repeats": 1, "warm_up": False}
    ours, found = best_time(lambda: solve(ERROR), **once)
    theirs, _ = best_time(lambda: splu_loop(mesh, bumps, default_blur(mesh), reference), **once)
    note = f"error {abs(found - reference).sum():.0e}; both include the factorisation"
    return Row(f"3 bumps on the bunny, {mesh.size:,} vertices", ours, {"SciPy splu": theirs}, note)


def three_volumes():
    x, y, z = np.ogrid[-1:1:128j, -1:1:128j, -1:1:128j]
    cube = np.maximum(np.maximum(abs(x), abs(y)), abs(z)) < 0.5
    volumes = [cube, x**2 + y**2 + z**2 < 0.5, (np.hypot(x, y) - 0.6) ** 2 + z**2 < 0.06]
    return best_time(
        lambda: remblai.entropic.barycenter(volumes).convergence, repeats=1, warm_up=False
    )


def rows():
    for side in MOST_STEPS:
        yield from grid_rows(side)
    yield mesh_row()
    megabytes, (seconds, ending) = peak_memory(three_volumes)
    yield Row(
        "3 volumes of 128³, defaults",
        seconds,
        note=f"{ending.iterations} steps; peak {megabytes:,.0f} MB",
    )
