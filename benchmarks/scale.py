"""Dictionary learning on large sets and on a Dask cluster."""

import time
from contextlib import suppress

import numpy as np
from scipy import ndimage

from benchmarks.harness import Row, isolated, peak_memory
from benchmarks.learning import read
from remblai.learn import WassersteinDictionary

MNIST, HEART = "histograms/mnist_600.npz", "histograms/wdl_heart"
SMALL = {"n_components": 5, "n_steps": 10, "blur": 1.5, "checkpoint": False}
LAP, MOST_PASSES, N_SCORED = 5000, 5, 2000


def iteration_time(data, n_timed=4, **options):
    """Return the least time between iterations, which leaves out loading and the start."""
    times = []

    def clock(_):
        times.append(time.perf_counter())
        if len(times) > n_timed:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        WassersteinDictionary(callback=clock, **{"checkpoint": False} | options).fit(data)
    return np.diff(times).min()


def one_pass(n):
    digits = np.tile(read(MNIST), (n // 600, 1, 1))
    return WassersteinDictionary(2, n_steps=1, batch_size=256).partial_fit(digits).n_iter_


def memory_row(n=60_000):
    megabytes, n_batches = peak_memory(one_pass, n)
    note = f"{n_batches} batches, 2 atoms, depth 1; the data are {n * 784 * 8 / 1e6:.0f} MB of it"
    return Row(f"`partial_fit` on {n:,} × 28×28 in float64", megabytes, note=note, unit="MB")


def distinct_digits(n):
    """Return digits of 14 × 14, each shifted, turned and stretched in its own way."""
    digits, rng, centre = read(MNIST), np.random.default_rng(0), np.full(2, 13.5)
    warped = []
    for index in rng.permutation(n) % len(digits):
        matrix, shift = np.eye(2) + rng.normal(0, 0.07, (2, 2)), rng.normal(0, 0.7, 2)
        offset = centre - matrix @ centre + shift
        warped.append(ndimage.affine_transform(digits[index], matrix, offset, order=1))
    return np.reshape(warped, (n, 14, 2, 14, 2)).sum(axis=(2, 4))


def full_batch_fit(data):
    """Return a default fit and its time, less the last pass that only finds the weights again."""
    times = [time.perf_counter()]
    model = WassersteinDictionary(callback=lambda _: times.append(time.perf_counter()), **SMALL)
    return model.fit(data), times[-1] - times[0]


def race_row(n=10_000):
    """Stream the data through `partial_fit` until it scores as well as a finished full fit."""
    data = distinct_digits(n)
    WassersteinDictionary(**SMALL).partial_fit(data[:32])  # Compiles.
    full, theirs = full_batch_fit(data)
    goal = full.score(data[:: n // N_SCORED])

    model, ours = WassersteinDictionary(**SMALL), 0.0
    for lap in np.split(data, n // LAP) * MOST_PASSES:
        started = time.perf_counter()
        model.partial_fit(lap)
        ours += time.perf_counter() - started
        if (share := model.score(data[:: n // N_SCORED]) / goal) <= 1:
            break
    case = f"`partial_fit` on {n:,} × 14×14, to the full-batch fit's final error"
    note = f"{model.n_iter_} batches, {full.n_iter_} full iterations; {share:.3f} of its error"
    return Row(case, ours, {"full batch": theirs} if share <= 1 else {}, note)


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
    yield isolated(race_row)
