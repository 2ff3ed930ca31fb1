"""One loss and gradient of the dictionary objective, beside PyTorch autograd and jitted JAX.

The rivals run the plain scaling iteration on separable matrix products, which is several times
faster than their log domain. Each gets the best of several batch sizes, and flushes subnormals.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

import remblai
from benchmarks.harness import Row, best_time, data_path, isolated
from remblai._core.threads import spans, thread_count

BLUR = 1.0
GAMMA = 2 * BLUR**2
CASES = [
    ("PSFs", "psf/euclidlike_struts_64.fits", 2, 60),
    ("MNIST", "histograms/mnist_600.npz", 8, 25),
    ("Heart", "histograms/wdl_heart", 4, 25),
]
BATCH_CELLS = (30_000, 100_000, 400_000)
AGREEMENT = {"float64": 1e-9, "float32": 1e-3}


class Problem(NamedTuple):
    data: np.ndarray
    atoms: np.ndarray
    weights: np.ndarray
    n_steps: int


def make_problem(name, n_atoms, n_steps, dtype):
    data = remblai.io.read_stack(data_path(name)).masses
    data /= data.sum(axis=(1, 2), keepdims=True)
    # Some uniform mass keeps the rivals' plain scalings from dividing by zero.
    atoms = 0.9 * data[np.linspace(0, len(data) - 1, n_atoms).astype(int)] + 0.1 / data[0].size
    weights = np.random.default_rng(0).dirichlet(np.ones(n_atoms), len(data))
    return Problem(*(array.astype(dtype) for array in (data, atoms, weights)), n_steps)


def axis_kernels(problem):
    kernels = []
    for side in problem.data.shape[1:]:
        kernel = np.exp(-(np.subtract.outer(np.arange(side), np.arange(side)) ** 2) / GAMMA)
        kernel[kernel < np.finfo(problem.data.dtype).tiny] = 0
        kernels.append(kernel.astype(problem.data.dtype))
    return kernels


def scaling_step(xp, kernels, atoms, weights, scalings):
    """Return the next scalings, shaped (batch, atom, row, column), and the barycenters."""
    down, across = kernels
    smoothed = down @ ((atoms / (down @ (scalings @ across))) @ across)
    barycenters = xp.exp((weights[:, :, None, None] * xp.log(smoothed)).sum(1))
    return barycenters[:, None] / smoothed, barycenters


def best_over_batches(evaluate, problem, batch_cells=BATCH_CELLS):
    """Return the best time of `evaluate(batches)` over the batch sizes, and its loss."""
    sizes = {max(1, round(cells / problem.atoms.size)) for cells in batch_cells}
    batchings = (spans(len(problem.data), size) for size in sizes)
    return min(best_time(partial(evaluate, batches), repeats=3) for batches in batchings)


def time_remblai(problem):
    options = {"blur": BLUR, "n_steps": problem.n_steps, "debias": False, "momentum": 0.0}
    return best_time(lambda: float(remblai.learn.objective(*problem[:3], **options)[0]))


def time_torch(problem, device="cpu", batch_cells=BATCH_CELLS):
    import torch

    torch.set_flush_denormal(True)  # Before any thread starts, so that all inherit it.
    torch.set_num_threads(thread_count())
    data, atoms, weights = (torch.tensor(array, device=device) for array in problem[:3])
    kernels = [torch.tensor(kernel, device=device) for kernel in axis_kernels(problem)]
    atoms.requires_grad_()
    weights.requires_grad_()

    def evaluate(batches):
        atoms.grad = weights.grad = None
        total = 0.0
        for batch in batches:
            scalings, shares = torch.ones_like(atoms), weights[batch]
            for _ in range(problem.n_steps):
                scalings, barycenters = scaling_step(torch, kernels, atoms, shares, scalings)
            loss = ((barycenters - data[batch]) ** 2).sum() / 2
            loss.backward()
            total += loss.detach()
        return total.item()

    return best_over_batches(evaluate, problem, batch_cells)


def time_jax(problem):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    data, atoms, weights = problem[:3]
    kernels = list(map(jnp.asarray, axis_kernels(problem)))

    def loss(atoms, weights, data):
        def step(state, _):
            return scaling_step(jnp, kernels, atoms, weights, state[0]), None

        start = jnp.ones((len(data), *atoms.shape), atoms.dtype), jnp.zeros_like(data)
        (_, barycenters), _ = jax.lax.scan(step, start, length=problem.n_steps)
        return ((barycenters - data) ** 2).sum() / 2

    with_gradient = jax.jit(jax.value_and_grad(loss, argnums=(0, 1)))

    def evaluate(batches):
        results = [with_gradient(atoms, weights[batch], data[batch]) for batch in batches]
        return sum(float(value) for value, _ in jax.block_until_ready(results))

    return best_over_batches(evaluate, problem)


def peak_flops(dtype, side=3000):
    """Measure what the cores can do, on a large matrix product."""
    matrix = np.random.default_rng(0).random((side, side), dtype)
    return 2 * side**3 / best_time(lambda: matrix @ matrix)[0]


def useful_flops(problem):
    """Count the multiplications and additions of banded separable convolutions, and no others.

    The band ends where the kernel falls below the rounding error. Each step has two convolutions
    forward and two back, except the first, whose blur of a constant is common to all data.
    """
    half_width = math.floor(math.sqrt(-GAMMA * math.log(np.finfo(problem.data.dtype).eps)))
    per_cell = sum(2 * min(2 * half_width + 1, side) for side in problem.data.shape[1:])
    return (4 * problem.n_steps - 2) * len(problem.data) * problem.atoms.size * per_cell


def rows():
    for dtype, tolerance in AGREEMENT.items():
        peak = isolated(peak_flops, dtype)
        for title, name, n_atoms, n_steps in CASES:
            problem = make_problem(name, n_atoms, n_steps, dtype)
            ours, loss = isolated(time_remblai, problem)
            share = useful_flops(problem) / ours / peak
            rivals, notes = {}, [f"{share:.0%} of {peak / 1e9:.0f} GFLOP/s"]
            for rival, timer in (("PyTorch", time_torch), ("JAX", time_jax)):
                rivals[rival], their_loss = isolated(timer, problem)
                if not math.isfinite(their_loss):
                    notes.append(f"{rival} overflows to NaN")
                elif not math.isclose(loss, their_loss, rel_tol=tolerance):
                    raise AssertionError(f"{title}: our loss is {loss}, {rival}'s {their_loss}")
            n, height, width = problem.data.shape
            case = f"{title} {n} × {height}×{width}, {n_atoms} atoms, {n_steps} steps, {dtype}"
            yield Row(case, ours, rivals, "; ".join(notes))
