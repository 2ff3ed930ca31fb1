"""Semi-discrete transport beside sdot and pysdot."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import remblai
from benchmarks.harness import Row, best_time, data_path, peak_memory
from remblai import Grid

TOL = 1e-6
MOST_SECONDS = 60


def scattered(count, ndim):
    return np.random.default_rng(0).random((count, ndim))


def clustered(count, ndim):
    rng = np.random.default_rng(0)
    centres = rng.uniform(0.15, 0.85, (8, ndim))
    return centres[rng.integers(8, size=count)] + rng.normal(0, 0.03, (count, ndim))


def rival_time(name, problem, limit):
    """Return a rival's seconds, or why there are none."""
    python = os.environ.get(f"REMBLAI_{name.partition('_')[0].upper()}_PYTHON", sys.executable)
    command = [python, "-P", Path(__file__).with_name("_cell_rivals.py"), name, problem]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
    ) as child:
        if b"warm\n" not in iter(child.stdout.readline, b""):
            return "is missing or cannot run this case"
        try:
            output = child.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            child.kill()
            return f"was stopped after {limit:.0f} s"
    return "failed" if child.returncode else float(output.split()[-1])


def transport_row(case, sites, density=None):
    density = np.ones((1,) * sites.shape[1]) if density is None else density
    space = Grid(density.shape, 1 / len(density), 0.5 / len(density))
    remblai.semidiscrete.transport(density, sites[:200], space=space)
    ours, result = best_time(
        lambda: remblai.semidiscrete.transport(density, sites, space=space, tol=TOL),
        repeats=20,
        budget=1.5,
        warm_up=False,
    )
    note = f"{result.convergence.iterations} Newton steps"
    return raced(case, ours, note, ("sdot", "pysdot"), density=density, sites=sites, tol=TOL)


def raced(case, ours, note, names, **problem):
    rivals, notes = {}, [note] if note else []
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "problem.npz"), **problem)
        for name in names:  # Only the fastest counts.
            limit = min([MOST_SECONDS, *(3 + seconds for seconds in rivals.values())])
            package = name.partition("_")[0]
            if isinstance(outcome := rival_time(name, path, limit), str):
                notes.append(f"{package} {outcome}")
            else:
                rivals[package] = outcome
    return Row(case, ours, rivals, "; ".join(notes))


def diagram_row(count, ndim):
    sites, case = scattered(count, ndim), f"`power_diagram`, {count:,} sites, {ndim}-D"
    ours, _ = best_time(lambda: remblai.semidiscrete.power_diagram(sites), repeats=20, budget=1)
    return raced(case, ours, "", ["pysdot_diagram"], density=1, sites=sites, tol=0)


def quantize_row(count):
    ours, result = best_time(lambda: remblai.semidiscrete.quantize(None, count), budget=1)
    case, note = f"`quantize`, {count:,} sites", f"{result.convergence.iterations} steps"
    return raced(case, ours, note, ["pysdot_lloyd"], density=1, sites=scattered(count, 2), tol=2e-3)


def timed_transport(count):
    remblai.semidiscrete.transport(None, scattered(200, 2))
    sites, started = scattered(count, 2), time.perf_counter()
    remblai.semidiscrete.transport(None, sites)
    return time.perf_counter() - started


def rows():
    photo = remblai.io.read_photo(data_path("photos", "coffee.png")).pixels
    grey = photo[:, 100:500].mean(axis=2)
    yield transport_row("100 sites, 2-D", scattered(100, 2))
    yield transport_row("1,000 sites, 2-D", scattered(1000, 2))
    yield transport_row("100,000 sites, 2-D", scattered(100_000, 2))
    yield transport_row("20,000 clustered sites, 2-D", clustered(20_000, 2))
    yield transport_row("20,000 sites, 400² photo", scattered(20_000, 2), grey)
    yield transport_row("20,000 sites, 3-D", scattered(20_000, 3))
    yield transport_row("5,000 clustered sites, 3-D", clustered(5000, 3))
    megabytes, seconds = peak_memory(timed_transport, 1_000_000)
    yield Row("1,000,000 sites, 2-D", seconds, note=f"peak memory {megabytes:,.0f} MB")
    for count, ndim in ((100, 2), (100_000, 2), (20_000, 3)):
        yield diagram_row(count, ndim)
    yield from map(quantize_row, (100, 3000))
