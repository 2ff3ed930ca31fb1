"""Whole fits with default settings, beside NMF, and the calls of a fitted model.

Errors are ½ Σ squared differences on data of unit mass. NMF has as many components as there are
atoms, and the best of three starts.
"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import remblai
from benchmarks import objective
from benchmarks.harness import Row, best_time, data_path, isolated, peak_memory

CASES = [
    ("Translated Gaussians", None, 2),
    ("PSFs", "psf/euclidlike_struts_64.fits", 2),
    ("MNIST", "histograms/mnist_600.npz", 8),
    ("Heart", "histograms/wdl_heart", 4),
]
WARM_STEPS = 8
MODELS = [(CASES[2][1], 10, 2), (CASES[2][1], 200, 8), (CASES[3][1], 4, 2)]
"""The data, how many of them, and the atoms of the models whose calls are timed."""


def read(name):
    if name is None:  # The toy case of Schmitz et al. (2018).
        data = np.exp(-((np.arange(11) - np.linspace(2, 8, 7)[:, None]) ** 2) / 2)
    else:
        data = remblai.io.read_stack(data_path(name)).masses.astype(np.float64)
    return data / data.sum(axis=tuple(range(1, data.ndim)), keepdims=True)


def compile_kernels():
    """Pay for both precisions, and for the imports."""
    remblai.learn.objective(*np.ones((3, 2, 2), np.float32))
    remblai.learn.WassersteinDictionary(1, max_iter=1, n_steps=1).fit(np.ones((1, 2, 2)))


def fit(data, n_atoms):
    compile_kernels()
    started = time.perf_counter()
    model = remblai.learn.WassersteinDictionary(n_atoms, checkpoint=False).fit(data)
    return model.reconstruction_err_, model.n_iter_, time.perf_counter() - started


def nmf_error(data, n_atoms):
    from sklearn.decomposition import NMF
    from sklearn.exceptions import ConvergenceWarning

    table = data.reshape(len(data), -1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = (
            NMF(n_atoms, init=init, tol=1e-6, max_iter=2000, random_state=0).fit(table)
            for init in ("nndsvd", "nndsvda", "random")
        )
        return min(model.reconstruction_err_ for model in fits) ** 2 / 2


def size(data, n_atoms):
    return f"{len(data)} × {'×'.join(map(str, data.shape[1:]))}, {n_atoms} atoms"


def measure(title, name, n_atoms):
    data = read(name)
    megabytes, (error, n_iter, seconds) = peak_memory(fit, data, n_atoms)
    case = f"{title} {size(data, n_atoms)}, error"
    note = f"{n_iter} evaluations in {seconds:,.1f} s; peak {megabytes:,.0f} MB"
    yield Row(case, error, {"NMF": nmf_error(data, n_atoms)}, note, unit="")
    if title == "PSFs":
        problem = objective.make_problem(*objective.CASES[0][1:], "float64")
        gradient, _ = isolated(objective.time_torch, problem)
        yield Row("The same fit, time", seconds, {"50 PyTorch gradients": 50 * gradient})
        warm = isolated(time_to_reach, data, n_atoms, error, WARM_STEPS)
        note = f"`warm_steps={WARM_STEPS}` beside the default"
        yield Row("To the same error, warm-started", warm, {"cold": seconds}, note)


def time_to_reach(data, n_atoms, error, warm_steps):
    compile_kernels()
    options = {"callback": lambda best: best.error <= error, "max_iter": 300, "checkpoint": False}
    started = time.perf_counter()
    remblai.learn.WassersteinDictionary(n_atoms, warm_steps=warm_steps, **options).fit(data)
    return time.perf_counter() - started


def numpy_barycenters(model, weights):
    """Run the model's loop on images with matrix products, in logs where the momentum needs it."""
    axes = (np.arange(length) for length in model.components_.shape[1:])
    down, across = (np.exp(-((x[:, None] - x) ** 2) / (2 * model.blur_**2)) for x in axes)

    def softmin(logs):
        return np.log(down @ np.exp(logs) @ across)

    logs, weights = np.log(model.components_), weights[:, :, None, None]
    own = logs / 2
    for _ in range(12):
        own = (own + logs - softmin(own)) / 2
    found = []
    for some in np.array_split(weights, min(len(weights), 1 + len(weights) * logs.size // 2**15)):
        u, beta, c = 0, own, (some * own).sum(axis=1, keepdims=True)
        for momentum in [0] + [model.momentum] * (model.n_steps_ - 1):
            u = momentum * u - (1 - momentum) * softmin(beta)
            psi = softmin(logs + u)
            log_p = (some * psi).sum(axis=1, keepdims=True) + c
            c = (c + log_p - softmin(c)) / 2
            beta = momentum * beta + (1 - momentum) * (log_p - psi)
        found.append(np.exp(log_p[:, 0]))
    masses = np.concatenate(found)
    return masses / masses.sum(axis=(1, 2), keepdims=True)


def model_rows(name, n_data, n_atoms):
    data = read(name)
    data = data[np.linspace(0, len(data) - 1, n_data).astype(int)]
    model = remblai.learn.WassersteinDictionary(n_atoms, max_iter=3, checkpoint=False).fit(data)
    case, brief = size(data, n_atoms), {"budget": 2, "warm_up": False}
    yield Row(f"`transform`, {case}", best_time(lambda: model.transform(data), **brief)[0])
    ours, found = best_time(lambda: model.inverse_transform(model.weights_), **brief)
    theirs, expected = best_time(lambda: numpy_barycenters(model, model.weights_), **brief)
    np.testing.assert_allclose(found, expected, atol=1e-9 * expected.max())
    yield Row(f"`inverse_transform`, {case}", ours, {"NumPy": theirs})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        seconds = best_time(lambda: model.save(path))[0]
        yield Row(f"`save`, {case}", seconds, note=f"{path.stat().st_size / 1e3:,.0f} kB, synced")
        yield Row(f"`load`, {case}", best_time(lambda: remblai.learn.load(path))[0])


def rows():
    yield from (row for case in CASES for row in measure(*case))
    yield from (row for case in MODELS for row in model_rows(*case))
