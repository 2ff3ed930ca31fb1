"""Semi-discrete transport beside sdot and pysdot, and the speed of stipples and fluids."""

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
from remblai.apps import fluid, stipple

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
    python = os.environ.get(f"REMBLAI_{name.upper()}_PYTHON", sys.executable)
    command = [python, "-P", Path(__file__).with_name("_cell_rivals.py"), name, problem]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
    ) as child:
        if b"warm\n" not in iter(child.stdout.readline, b""):
            return "is not installed"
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
    rivals, notes = {}, [f"{result.convergence.iterations} Newton steps"]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(problem := Path(folder, "problem.npz"), density=density, sites=sites, tol=TOL)
        for name in ("sdot", "pysdot"):  # Only the faster one counts.
            limit = min([MOST_SECONDS, *(3 + seconds for seconds in rivals.values())])
            if isinstance(outcome := rival_time(name, problem, limit), str):
                notes.append(f"{name} {outcome}")
            else:
                rivals[name] = outcome
    return Row(case, ours, rivals, "; ".join(notes))


def timed_transport(count):
    remblai.semidiscrete.transport(None, scattered(200, 2))
    sites, started = scattered(count, 2), time.perf_counter()
    remblai.semidiscrete.transport(None, sites)
    return time.perf_counter() - started


def fluid_row(case, scene, n_steps=60):
    step = fluid.simulate(scene, 1e-6, n_frames=2).response * 0.4
    seconds, motion = best_time(
        lambda: fluid.simulate(scene, n_steps * step, n_frames=2), repeats=1, warm_up=False
    )
    return Row(
        case, seconds / motion.n_steps, note=f"{motion.n_steps / seconds:.0f} steps a second"
    )


def rows():
    photo = remblai.io.read_photo(data_path("photos", "coffee.png")).pixels
    grey = photo[:, 100:500].mean(axis=2)
    yield transport_row("100 sites, 2-D", scattered(100, 2))
    yield transport_row("100,000 sites, 2-D", scattered(100_000, 2))
    yield transport_row("20,000 clustered sites, 2-D", clustered(20_000, 2))
    yield transport_row("20,000 sites, 400² photo", scattered(20_000, 2), grey)
    yield transport_row("20,000 sites, 3-D", scattered(20_000, 3))
    yield transport_row("5,000 clustered sites, 3-D", clustered(5000, 3))
    megabytes, seconds = peak_memory(timed_transport, 1_000_000)
    yield Row("1,000,000 sites, 2-D", seconds, note=f"peak memory {megabytes:,.0f} MB")
    seconds, drawing = best_time(lambda: stipple.dots(photo, 20_000), repeats=1, warm_up=False)
    yield Row("Stipple, 20,000 dots", seconds, note=f"capacity error {drawing.capacity_error:.0e}")
    yield fluid_row("Vortex, 10,000 particles, a step", fluid.vortex())
    yield fluid_row("Dam break, 10,000 particles, a step", fluid.dam_break())
