"""Sliced transport, colour transfer and registration, beside POT, scikit-image and trimesh."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import remblai
from benchmarks.harness import Row, best_time, data_path, peak_memory
from remblai import Cloud
from remblai.sliced._radon import _nearest_histogram

N_POSES = 50
ARGSORTS = 300  # Five times the speed of the SPOT authors' program, in a unit that travels.

once = partial(best_time, repeats=1, warm_up=False)


def mumble(name):
    return remblai.io.read_cloud(data_path("points", f"mumble_{name}.pts"))


def partial_rows():
    import ot

    rng = np.random.default_rng(0)
    for m, n in ((80, 100), (8000, 10_000)):
        x, y = rng.normal(0.3, 0.8, m), rng.normal(size=n)
        ours, matches = best_time(partial(remblai.line.partial_assign, x, y), repeats=50)
        theirs, (*_, costs) = best_time(partial(ot.partial.partial_wasserstein_1d, x, y, p=2))
        note = f"our cost ÷ theirs {np.sum((x - y[matches]) ** 2) / np.sum(costs):.6f}"
        yield Row(f"Partial assignment, {m:,} × {n:,}", ours, {"POT": theirs}, note)

    cut, whole = mumble("sittingcut_80000"), mumble("sitting_100000")
    ours, _ = best_time(
        lambda: remblai.sliced.transport(cut, whole, partial=True, n_directions=100)
    )
    argsort, _ = best_time(rng.random(100_000).argsort, repeats=50)
    note = f"{ours / argsort:.0f} argsorts; the aim is {ARGSORTS}"
    yield Row("100 partial slices, 80,000 × 100,000", ours, note=note)


def distance_rows():
    import ot

    rng = np.random.default_rng(0)
    sizes = (50, 50, 2), (1000, 1000, 784), (500, 500, 10_000), (5000, 7000, 64), (10**5, 10**5, 3)
    for m, n, ndim in sizes:
        x, y = rng.normal(size=(m, ndim)), rng.random((n, ndim))
        ours, value = best_time(lambda x=x, y=y: remblai.sliced.distance(Cloud(x), Cloud(y)))
        rival = partial(ot.sliced_wasserstein_distance, x, y, n_projections=100, seed=0)
        theirs, other = best_time(rival, budget=2, warm_up=False)
        case = f"Distance, {m:,} × {n:,} in {ndim}-D, 100 directions"
        yield Row(case, ours, {"POT": theirs}, f"{value:.4f} and {other:.4f}")


def numpy_transport(x, y, n_frames=50):
    """Iterative distribution transfer with random frames, as it is usually written."""
    x, rng = x.copy(), np.random.default_rng(0)
    for _ in range(n_frames):
        frame = np.linalg.qr(rng.normal(size=(x.shape[1],) * 2))[0]
        projected, goals = frame @ x.T, np.empty(x.shape[::-1])
        np.put_along_axis(goals, projected.argsort(axis=1), np.sort(frame @ y.T, axis=1), axis=1)
        x += (goals - projected).T @ frame
    return Cloud(x)


def transport_rows():
    rng = np.random.default_rng(0)
    for count in 100, 100_000:
        x, y = rng.normal(size=(count, 3)), rng.random((count, 3))
        ours, moved = best_time(partial(remblai.sliced.transport, Cloud(x), Cloud(y)))
        theirs, other = best_time(partial(numpy_transport, x, y), budget=2, warm_up=False)
        gaps = (remblai.sliced.distance(cloud, Cloud(y)) for cloud in (moved, other))
        note = "sliced distance left {:.2g} and {:.2g}".format(*gaps)
        yield Row(f"Transport, {count:,} points in 3-D, 50 frames", ours, {"NumPy": theirs}, note)


def barycenter_rows():
    rng = np.random.default_rng(0)
    for n in 2, 100:
        bar, blob = rng.random((10 * n, 2)) * [4, 1], rng.normal(size=(15 * n, 2))
        yield barycenter_row([bar, blob, rng.random((8 * n, 2)) ** 3])


def barycenter_row(points):
    import ot

    clouds, masses = [Cloud(x) for x in points], [ot.unif(len(x)) for x in points]
    ours, result = best_time(lambda: remblai.sliced.barycenter(clouds))
    rival = partial(ot.lp.free_support_barycenter, points, masses, points[1], numItermax=5)
    theirs, other = best_time(rival, budget=1, warm_up=False)
    energies = [
        np.mean([ot.emd2([], [], ot.dist(found, x)) for x in points])
        for found in (result.points, other)
    ]
    note = "mean W₂² to the inputs {:.4f} and {:.4f}".format(*energies)
    case = f"Barycenter of 3 clouds, {len(points[1]):,} points"
    return Row(case, ours, {"POT, 5 exact steps": theirs}, note)


def ring(side, centre, radius):
    offsets = np.indices((side, side)) / side - np.reshape(centre, (2, 1, 1))
    image = np.exp(-(((np.hypot(*offsets) / radius - 1) / 0.25) ** 2))
    image[image < 1e-12] = 0  # scikit-image needs empty corners.
    return image / image.sum()


def scikit_image_barycenter(images, n_angles):
    from skimage.transform import iradon, radon

    angles = np.linspace(0, 180, n_angles, endpoint=False)
    sinograms = np.array([radon(image, angles).T for image in images]).swapaxes(0, 1)
    mean = np.array([remblai.line.barycenter(rows).masses for rows in sinograms])
    return _nearest_histogram(iradon(mean.T, angles))


def radon_rows():
    return map(radon_row, (64, 512))


def radon_row(side):
    images = [ring(side, (0.35, 0.35), 0.08), ring(side, (0.56, 0.55), 0.16)]
    exact = ring(side, (0.455, 0.45), 0.12)
    ours, result = best_time(lambda: remblai.sliced.radon_barycenter(images))
    error = np.abs(result.masses - exact).sum()
    enough = round(side * np.pi / 2)
    for n_angles in (enough // 8, enough // 4, enough // 2, enough):  # The fewest for our error.
        theirs, masses = once(partial(scikit_image_barycenter, images, n_angles))
        if (their_error := np.abs(masses - exact).sum()) <= error:
            break
    note = f"L1 error {error:.4f} and, with {n_angles} angles, {their_error:.4f}"
    return Row(f"Radon barycenter, 2 × {side}²", ours, {"scikit-image": theirs}, note)


def pot_recolor(image, reference, n_pixels=None):
    """Exact transport between 500 pixels of each, extended to the rest, as in POT's gallery."""
    import ot

    rng = np.random.default_rng(0)
    x, y = (pixels.reshape(-1, 3) / 255 for pixels in (image, reference))
    model = ot.da.EMDTransport().fit(Xs=rng.choice(x, 500), Xt=rng.choice(y, 500))
    return model.transform(Xs=x if n_pixels is None else rng.choice(x, n_pixels)).clip(0, 1)


def color_gap(colours, reference):
    rng = np.random.default_rng(1)
    samples = (rng.choice(pixels.reshape(-1, 3), 200_000) for pixels in (colours, reference / 255))
    return remblai.sliced.distance(*map(Cloud, samples))


def run_command(*arguments):
    from remblai.cli import app

    app([*map(str, arguments)], standalone_mode=False)


def color_rows():
    from scipy.ndimage import zoom

    paths = [data_path("photos", "pot_pair", f"ocean_{name}.jpg") for name in ("day", "sunset")]
    day, sunset = (remblai.io.read_photo(path).pixels for path in paths)
    ours, result = best_time(lambda: remblai.apps.color.transfer(day, sunset))
    theirs, other = once(lambda: pot_recolor(day, sunset))
    gaps = color_gap(result / 255, sunset), color_gap(other, sunset)
    note = "sliced distance {:.4f} and {:.4f}".format(*gaps)
    yield Row("Colour transfer, 0.7 megapixels", ours, {"POT": theirs}, note)

    flower = remblai.io.read_photo(data_path("photos", "progressive_flower_3mp.jpg")).pixels
    large = np.dstack([zoom(channel, 1.875, order=1) for channel in np.moveaxis(flower, 2, 0)])
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "large.jpg"), Path(folder, "recolored.jpg")
        remblai.io.write_photo(source, large)
        arguments = "recolor", source, paths[1], "-o", output
        ours, (megabytes, _) = once(lambda: peak_memory(run_command, *arguments))
        gap = color_gap(remblai.io.read_photo(output).pixels / 255, sunset)
    their_gap = color_gap(pot_recolor(large, sunset, 200_000), sunset)
    note = f"{megabytes:.0f} MB; sliced distance {gap:.4f}, and POT's {their_gap:.4f}"
    yield Row("`remblai recolor`, 12 megapixels, JPEG to JPEG", ours, note=note)


def posed_crop(points, rng):
    """Return a source, a target with no point in common, and the true rotation and scale."""
    target, others = np.split(rng.permutation(points)[:20_000], 2)
    heights = others @ rng.normal(size=3)
    part = others[heights <= np.quantile(heights, 0.8)]
    radius = np.sqrt(target.var(axis=0).sum())
    part = part + rng.normal(0, 0.01 * radius, part.shape) + rng.normal(0, radius, 3)
    rotation, scale = Rotation.random(rng=rng).as_matrix(), 2 ** rng.uniform(-1, 1)
    return part @ rotation / scale, target, rotation, scale


def our_similarity(source, target):
    return remblai.apps.registration.align(source, target, scale=True).matrix[:3, :3]


def icp_similarity(source, target):
    from trimesh.registration import icp

    source, target = source - source.mean(axis=0), target - target.mean(axis=0)
    start = np.diag([target.std() / source.std()] * 3 + [1])
    return icp(source, target, start, max_iterations=50, reflection=False, scale=True)[0][:3, :3]


def registration_rows():
    points, rng = mumble("sitting_100000").points, np.random.default_rng(0)
    problems = [posed_crop(points, rng) for _ in range(N_POSES)]
    times, found = [], []
    for solve in (our_similarity, icp_similarity):
        solve(*problems[0][:2])
        started, hits = time.perf_counter(), 0
        for source, target, rotation, scale in problems:
            linear = solve(source, target)
            size = np.cbrt(np.linalg.det(linear))
            angle = np.degrees(Rotation.from_matrix(linear @ rotation.T / size).magnitude())
            hits += angle < 1 and abs(size / scale - 1) < 0.01
        times.append((time.perf_counter() - started) / N_POSES)
        found.append(hits)
    note = "within 1° and 1%: {} and {} of {} poses".format(*found, N_POSES)
    yield Row("Registration, 8,000 onto 10,000 points", times[0], {"trimesh ICP": times[1]}, note)

    scans = [remblai.io.read_cloud(data_path("points", f"bun{n}.ply")) for n in ("045", "000")]
    ours, fit = best_time(lambda: remblai.apps.registration.align(*scans))
    note = f"{fit.angle:.2f}°, overlap {fit.overlap:.0%}, residual {1e3 * fit.residual:.2f} mm"
    yield Row("Registration, `bun045` onto `bun000`", ours, note=note)


def rows():
    for area in (
        partial_rows,
        distance_rows,
        transport_rows,
        barycenter_rows,
        radon_rows,
        color_rows,
        registration_rows,
    ):
        yield from area()
