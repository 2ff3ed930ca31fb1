"""Flows and displacement interpolation: their errors, and their times beside plain versions."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from scipy import ndimage

import remblai
from benchmarks import _flow_rivals as rivals
from benchmarks.harness import Row, best_time, data_path, peak_memory
from remblai import flow, lagrangian

MOST_SECONDS = 15


def dotmark(kind, size):
    folder = data_path("histograms", "dotmark", kind)
    return [np.loadtxt(folder / f"data{size}_100{index}.csv", delimiter=",") for index in (1, 2)]


def lumpy_pair(size):
    """Products of mixtures of Gaussians, and their cost from the quantiles along each axis."""
    x, levels = (np.arange(size) + 0.5) / size, (np.arange(10**5) + 0.5) / 10**5

    def lumps(*shapes):
        masses = sum(np.exp(-(((x - centre) / width) ** 2) / 2) for centre, width in shapes)
        return masses / masses.sum()

    def quantiles(masses):
        return np.interp(levels, np.append(0, np.cumsum(masses)), np.arange(size + 1))

    before = lumps((0.25, 0.06), (0.5, 0.08)), lumps((0.35, 0.1))
    after = lumps((0.65, 0.1)), lumps((0.45, 0.06), (0.75, 0.07))
    pairs = zip(before, after, strict=True)
    cost = sum(np.mean((quantiles(a) - quantiles(b)) ** 2) for a, b in pairs)
    return np.outer(*before), np.outer(*after), cost


def time_to_reach(costs, truth, error):
    """Return the seconds until an iteration is first within `error` for five steps running."""
    started, streak = time.perf_counter(), []
    for step, cost in enumerate(costs, 1):
        seconds = time.perf_counter() - started
        streak = [*streak, seconds] if abs(cost / truth - 1) <= error else []
        if len(streak) == 5:
            return streak[0], f"{step - 4} steps"
        if seconds > MOST_SECONDS:
            return seconds, f"stopped {abs(cost / truth - 1):.2%} off"
    raise AssertionError("the iterations never end")


def errors():
    for solver, size in ((flow.benamou_brenier, 64), (flow.back_and_forth, 256)):
        source, target, truth = lumpy_pair(size)
        error = 100 * abs(solver(source, target).cost / truth - 1)
        yield Row(f"`{solver.__name__}` {size}², error", error, note="closed form", unit="%")
    for level in (3, 4, 5):
        ball = trimesh.creation.icosphere(level)
        mesh = remblai.Mesh(ball.vertices, ball.faces)
        ends = (mesh.vertices @ np.array([[1, 0.2, 0.1], [-0.3, 1, 0.5]]).T).argmax(axis=0)
        spikes = (np.arange(mesh.size) == vertex for vertex in ends)
        truth = np.arccos(np.dot(*mesh.vertices[ends]))
        error = 100 * abs(flow.beckmann(*spikes, space=mesh).cost / truth - 1)
        case = f"`beckmann`, sphere of {mesh.size:,} vertices, error"
        yield Row(case, error, note="two spikes, against their angle", unit="%")


def dynamic(size):
    source, target, truth = lumpy_pair(size)
    seconds, path = best_time(lambda: flow.benamou_brenier(source, target))
    error = abs(path.energy / truth - 1)
    rival, note = time_to_reach(rivals.benamou_brenier(source, target, 32), truth, max(error, 1e-3))
    case = f"`benamou_brenier` {size}² × 32"
    return Row(case, seconds, {"NumPy": rival}, f"error {error:.3%}; NumPy: {note}")


def monge_map(size):
    source, target, truth = lumpy_pair(size)
    seconds, found = best_time(lambda: flow.back_and_forth(source, target))
    error = abs(found.cost / truth - 1)
    rival, note = time_to_reach(rivals.back_and_forth(source, target), truth, max(error, 1e-3))
    times = {"NumPy": rival} | network_simplex(source, target, "sqeuclidean")
    return Row(f"`back_and_forth` {size}²", seconds, times, f"error {error:.3%}; NumPy: {note}")


def network_simplex(source, target, metric):
    """Time POT, where the images are small enough. It gets its cost matrix for free."""
    import ot

    if source.size > 32**2:
        return {}
    costs = ot.dist(remblai.Grid(source.shape).points, metric=metric)
    masses = [image.ravel() / image.sum() for image in (source, target)]
    return {"POT": best_time(lambda: ot.emd2(*masses, costs, numItermax=10**9), budget=1)[0]}


def grid_flux(size):
    source, target = dotmark("ClassicImages", size)
    seconds, found = best_time(lambda: flow.beckmann(source, target))
    rival, steps = min(
        best_time(partial(rivals.grid_beckmann, found.gains, threshold, 5e-3), budget=0.5)
        for threshold in (3, 6, 12)
    )
    times = {"NumPy ADMM": rival} | network_simplex(source, target, "euclidean")
    note = f"{found.convergence.iterations} steps, and ADMM {steps}"
    return Row(f"`beckmann` {size}²", seconds, times, note)


def surface(name):
    mesh = remblai.io.read_mesh(data_path("meshes", name))
    source, target = (
        mesh.areas
        * np.exp(-((mesh.vertices - centre) ** 2).sum(axis=1) / (0.1 * mesh.diameter) ** 2)
        for centre in mesh.vertices[mesh.vertices[:, :2].argmax(axis=0)]
    )
    truth = flow.beckmann(source, target, space=mesh, tol=2e-4).cost
    seconds, result = best_time(
        lambda: flow.beckmann(source, target, space=remblai.Mesh(mesh.vertices, mesh.faces)),
        repeats=3,
        warm_up=False,
    )
    error, times, notes = abs(result.cost / truth - 1), {}, []
    for label, penalty in (("ADMM", 1), ("tuned ADMM", 1 / 30)):
        costs = rivals.beckmann(mesh.vertices, mesh.faces, result.gains, penalty)
        times[label], note = time_to_reach(costs, truth, error)
        notes.append(f"{label}: {note}")
    case = f"`beckmann`, {name}, {mesh.size:,} vertices"
    return Row(case, seconds, times, "; ".join([f"error {error:.3%}", *notes]))


def geodesics(level):
    ball = trimesh.creation.icosphere(level)
    vertices, faces = np.array(ball.vertices), np.array(ball.faces)
    seconds, ours = best_time(lambda: flow.geodesic_distances(remblai.Mesh(vertices, faces), 99))
    rival, theirs = best_time(lambda: rivals.heat_distances(vertices, faces, 99), budget=2)
    angles = np.arccos(np.clip(vertices @ vertices[99], -1, 1))
    note = "mean errors {:.2g} and {:.2g}".format(*np.abs([ours, theirs] - angles).mean(axis=1))
    case = f"`geodesic_distances`, sphere of {len(vertices):,} vertices"
    return Row(case, seconds, {"SciPy heat method": rival}, note)


def large_map(kind):
    images = [ndimage.zoom(image, 4, order=1) for image in dotmark(kind, 256)]
    flow.back_and_forth(*(image[::16, ::16] for image in images))  # Compiles.
    return best_time(lambda: flow.back_and_forth(*images), repeats=1, warm_up=False)[0]


def interpolation(kind):
    images, times = dotmark(kind, 64), np.linspace(0, 1, 30)
    seconds, frames = best_time(lambda: lagrangian.interpolate(*images, times))
    rival, theirs = best_time(lambda: rivals.lagrangian(*images, times), repeats=1, warm_up=False)
    smooth = (ndimage.gaussian_filter(sequence[15], 2) for sequence in (frames, theirs))
    difference = np.abs(np.subtract(*smooth)).sum() / frames[15].sum()
    note = f"middle frames differ by {difference:.1%} after a blur of 2"
    return Row(f"`lagrangian` {kind} 64², 30 frames", seconds, {"POT and SciPy": rival}, note)


def morph_command():
    with tempfile.TemporaryDirectory() as folder:
        for name, file in (("a", "ocean_day.jpg"), ("b", "ocean_sunset.jpg")):
            pixels = remblai.io.read_photo(data_path("photos", "pot_pair", file)).pixels
            remblai.io.write_photo(Path(folder, f"{name}.png"), pixels[100:612, 200:712])
        line = [sys.executable, "-m", "remblai", "morph", "a.png", "b.png", "-o", "out.gif"]
        run = partial(subprocess.run, line, cwd=folder, check=True, capture_output=True)
        return Row("`remblai morph`, 30 colour frames of 512² to GIF", best_time(run, repeats=1)[0])


def rows():
    yield from errors()
    yield from map(dynamic, (16, 128))
    yield from map(monge_map, (32, 256))
    yield from map(grid_flux, (32, 256))
    yield from map(surface, ("woody.obj", "stanford-bunny.obj"))
    yield from map(geodesics, (3, 6))
    for kind in ("ClassicImages", "MicroscopyImages"):
        megabytes, seconds = peak_memory(large_map, kind)
        yield Row(f"`back_and_forth` {kind} 1024²", seconds, note=f"peak {megabytes:,.0f} MB")
    for kind in ("GRFmoderate", "Shapes", "MicroscopyImages"):
        yield interpolation(kind)
    yield morph_command()
