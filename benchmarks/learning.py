"""Whole fits with default settings: their error beside NMF's, their time and their peak memory.

Errors are ½ Σ squared differences on data of unit mass. NMF has as many components as there are
atoms, and the best of three starts.
"""

import time
import warnings

import numpy as np

import remblai
from benchmarks import objective
from benchmarks.harness import Row, data_path, isolated, peak_memory

CASES = [
    ("Translated Gaussians", None, 2),
    ("PSFs", "psf/euclidlike_struts_64.fits", 2),
    ("MNIST", "histograms/mnist_600.npz", 8),
    ("Heart", "histograms/wdl_heart", 4),
]
WARM_STEPS = 8


def read(name):
    if name is None:  # The toy case of Schmitz et al. (2018).
        data = np.exp(-((np.arange(11) - np.linspace(2, 8, 7)[:, None]) ** 2) / 2)
    else:
        data = remblai.io.read_stack(data_path(name)).masses.astype(np.float64)
    return data / data.sum(axis=tuple(range(1, data.ndim)), keepdims=True)


def fit(data, n_atoms):
    remblai.learn.WassersteinDictionary(1, max_iter=1, n_steps=1).fit(data[:1])  # Compiles.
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


def measure(title, name, n_atoms):
    data = read(name)
    megabytes, (error, n_iter, seconds) = peak_memory(fit, data, n_atoms)
    case = f"{title} {len(data)} × {'×'.join(map(str, data.shape[1:]))}, {n_atoms} atoms, error"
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
    remblai.learn.WassersteinDictionary(1, max_iter=1, n_steps=1).fit(data[:1])  # Compiles.
    options = {"callback": lambda best: best.error <= error, "max_iter": 300, "checkpoint": False}
    started = time.perf_counter()
    remblai.learn.WassersteinDictionary(n_atoms, warm_steps=warm_steps, **options).fit(data)
    return time.perf_counter() - started


def rows():
    return (row for case in CASES for row in measure(*case))
