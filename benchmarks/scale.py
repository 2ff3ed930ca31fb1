"""Dictionary learning on large sets and on a Dask cluster."""

import time
from contextlib import suppress

import numpy as np

from benchmarks.harness import Row, isolated, peak_memory
from benchmarks.learning import read
from remblai.learn import WassersteinDictionary

MNIST, HEART = "histograms/mnist_600.npz", "histograms/wdl_heart"
SMALL = {"n_components": 5, "n_steps": 10, "blur": 1.5, "checkpoint": False}
LAPS = (100, 300)


class EnoughError(Exception):
    """Ends a fit from its callback, before the last pass that finds every datum's weights."""


def iteration_time(data, n_timed=2, **options):
    """Return the least time between iterations, which leaves out loading and the start."""
    times = []

    def clock(_):
        times.append(time.perf_counter())
        if len(times) > n_timed:
            raise EnoughError

    with suppress(EnoughError):
        WassersteinDictionary(callback=clock, **{"checkpoint": False} | options).fit(data)
    return np.diff(times).min()


def one_pass(n):
    digits = np.tile(read(MNIST), (n // 600, 1, 1))
    return WassersteinDictionary(2, n_steps=1, batch_size=256).partial_fit(digits).n_iter_


def memory_row(n=60_000):
    megabytes, n_batches = peak_memory(one_pass, n)
    note = f"{n_batches} batches, 2 atoms, depth 1; the data are {n * 784 * 8 / 1e6:.0f} MB of it"
    return Row(f"`partial_fit` on {n:,} × 28×28 in float64", megabytes, note=note, unit="MB")


def batches_rows(n=10_000, n_distinct=250):
    """Race a full-batch fit to the error that mini-batches reach, on copies of a few digits.

    A full-batch fit of copies has the error per datum of a fit of the originals, and its time per
    iteration is in proportion to their number. Copies favour it, as it soon overfits them.
    """
    digits = read(MNIST).reshape(600, 14, 2, 14, 2).sum(axis=(2, 4))
    digits = digits[np.linspace(0, 599, n_distinct).astype(int)]
    copies, rng = np.tile(digits, (n // n_distinct, 1, 1)), np.random.default_rng(0)
    errors = []
    WassersteinDictionary(
        max_iter=150, callback=lambda best: errors.append(best.error), **SMALL
    ).fit(digits)
    iteration = 10 * iteration_time(copies[: n // 10], **SMALL)

    model, ours, found = WassersteinDictionary(**SMALL), 0.0, []
    for n_batches in np.diff([0, *LAPS]):
        started = time.perf_counter()
        model.partial_fit(copies[rng.choice(n, 32 * n_batches)])
        ours += time.perf_counter() - started
        error = -model.score(digits) * n_distinct
        n_iterations = min(sum(reached > error for reached in errors) + 1, len(errors))
        case = f"`partial_fit` on {n:,} × 14×14, to the error of {model.n_iter_} batches"
        note = f"{n_iterations} full iterations; {error / errors[-1]:.3f} of the error after 150"
        found.append(Row(case, ours, {"full batch": iteration * n_iterations}, note))
    return found


def cluster_times(n_workers, frames):
    """Return the time of an iteration, and of one with next to no work on the workers."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    environment = {"REMBLAI_NUM_THREADS": "1"}
    with (
        LocalCluster(n_workers=n_workers, env=environment, **options) as cluster,
        Client(cluster) as client,
    ):
        fit = {"n_components": 4, "scheduler": client}
        return iteration_time(frames, **fit), iteration_time(
            1 + frames[:, :16, :16], 10, n_steps=1, **fit
        )


def cluster_rows(stride=1):
    frames = read(HEART)[:, ::stride, ::stride]
    (one, _), (two, round_trip) = (isolated(cluster_times, n, frames) for n in (1, 2))
    yield Row("Heart, an iteration on two one-thread workers", two, {"one worker": one})
    yield Row("A round on two workers with next to no work", round_trip)


def rows():
    yield memory_row()
    yield from cluster_rows()
    yield from isolated(batches_rows)
