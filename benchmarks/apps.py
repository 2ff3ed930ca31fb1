"""Stipples, fluids, morphs, blends, materials, colours and poses, small and large."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation

import remblai
from benchmarks.harness import Row, best_time, data_path
from remblai import Cloud
from remblai.apps import blend, brdf, color, fluid, morph, registration, stipple
from remblai.apps.brdf._angles import half_and_difference, unit_pairs

TIMES = np.linspace(0, 1, 10)


def seconds(call):
    return best_time(call, budget=1.0)[0]


def photos(height, width):
    """Return two photos, thinned to a shape."""
    names = "ocean_day.jpg", "ocean_sunset.jpg"
    both = (remblai.io.read_photo(data_path("photos", "pot_pair", name)).pixels for name in names)
    rows, columns = np.arange(height) * 640 // height, np.arange(width) * 960 // width
    return [pixels[np.ix_(rows, columns)] for pixels in both]


def stipple_rows():
    photo = remblai.io.read_photo(data_path("photos", "coffee.png")).pixels
    stipple.dots(photo, 200).render()
    for count in (200, 20_000):
        spent, drawing = best_time(lambda n=count: stipple.dots(photo, n), budget=1, warm_up=False)
        yield Row(
            f"Stipple, {count:,} dots", spent, note=f"drawn in {seconds(drawing.render):.2g} s"
        )


def fluid_row(name, count, n_steps=60):
    scene = getattr(fluid, name)(count)
    step = fluid.simulate(scene, 1e-6, n_frames=2).response * 0.4
    spent, motion = best_time(
        lambda: fluid.simulate(scene, n_steps * step, n_frames=2), budget=1, warm_up=False
    )
    note = f"{motion.n_steps / spent:.0f} steps a second"
    return Row(f"`fluid.{name}`, {count:,} particles, a step", spent / motion.n_steps, note=note)


def picture_rows(side):
    square, wide = photos(side, side), photos(side, 2 * side)
    greys, case = [picture[..., 1] for picture in square], f"{side}², 10 frames"
    yield Row(f"`morph.images`, colour, {case}", seconds(lambda: morph.images(*square, TIMES)))
    yield Row(f"`morph.histograms`, {case}", seconds(lambda: morph.histograms(*greys, TIMES)))
    case = f"`morph.environments`, {2 * side} × {side}, 10 frames"
    yield Row(case, seconds(lambda: morph.environments(*wide, TIMES)))


def blend_row(side):
    pictures = photos(side, side)
    return Row(
        f"`blend.barycenter`, 2 × {side}², colour", seconds(lambda: blend.barycenter(pictures))
    )


def clouds_row(count):
    import ot

    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(count, 3)), rng.random((count, 3))

    def with_pot():
        partners = target[ot.emd([], [], ot.dist(source, target), numItermax=10**9).argmax(axis=1)]
        return [(1 - time) * source + time * partners for time in TIMES]

    ours = seconds(lambda: morph.clouds(Cloud(source), Cloud(target), TIMES))
    return Row(f"`morph.clouds`, {count:,} points, 10 frames", ours, {"POT": seconds(with_pot)})


def glossy(width, shape):
    def reflectance(incoming, outgoing):
        x, y, z = (incoming + outgoing).T
        return 0.05 + np.exp(-((np.arctan2(np.hypot(x, y), z) / width) ** 2) / 2) / (50 * width**2)

    return brdf.from_function(reflectance, shape)


def material_rows(shape, count):
    size, rng = " × ".join(map(str, shape)), np.random.default_rng(0)
    yield Row(f"`brdf.from_function`, {size}", seconds(lambda: glossy(0.04, shape)))
    pairs, readings = rng.random((2, count, 3)), rng.random(count)
    case = f"`brdf.from_samples`, {count:,} readings to {size}"
    yield Row(case, seconds(lambda: brdf.from_samples(*pairs, readings, shape)))
    sharp, dull = glossy(0.04, shape), glossy(0.2, shape)
    yield Row(f"`brdf.interpolate`, {size}", seconds(lambda: brdf.interpolate(sharp, dull, [0.5])))

    table = RegularGridInterpolator([np.linspace(0, 1, n) for n in shape], sharp.filled)

    def with_scipy():
        half, difference, around = half_and_difference(*unit_pairs(*pairs))
        return table((np.sqrt(2 * half / np.pi), 2 * difference / np.pi, around / np.pi % 1))

    rival = {"SciPy": seconds(with_scipy)}
    yield Row(f"{count:,} reflectances from {size}", seconds(lambda: sharp(*pairs)), rival)
    side = int(count**0.5)
    yield Row(f"`BRDF.render`, {side}²", seconds(lambda: sharp.render(size=side)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "material.binary")
        writing = seconds(lambda: brdf.write_merl(path, sharp))
        note = f"read back in {seconds(lambda: brdf.read_merl(path)):.2g} s"
    yield Row(f"`brdf.write_merl` from {size}", writing, note=note)


def color_row(side):
    import ot

    image, reference = photos(side, side)

    def with_pot():
        source, target = (pixels.reshape(-1, 3) / 255 for pixels in (image, reference))
        picks = np.random.default_rng(0).choice(len(source), 500, replace=False)
        return ot.da.EMDTransport().fit(Xs=source[picks], Xt=target[picks]).transform(Xs=source)

    ours = seconds(lambda: color.transfer(image, reference))
    return Row(f"`color.transfer`, {side}²", ours, {"POT, 500 pixels": seconds(with_pot)})


def pose_row(count):
    rng, turn = np.random.default_rng(0), Rotation.from_rotvec([1, 2, 0.5]).as_matrix()
    vertices = remblai.io.read_mesh(data_path("meshes", "stanford-bunny.obj")).vertices
    source, target = rng.normal(rng.choice(vertices, (2, count)), 1e-4)
    target = target @ turn.T + 3
    spent, found = best_time(lambda: registration.align(source, target), budget=1)
    miss = np.degrees(Rotation.from_matrix(found.rotation @ turn.T).magnitude())
    return Row(f"`registration.align`, {count:,} points", spent, note=f"{miss:.2g}° off")


def rows():
    yield from stipple_rows()
    for name in ("vortex", "dam_break"):
        yield from (fluid_row(name, count) for count in (200, 10_000))
    for side in (32, 512):
        yield from picture_rows(side)
    yield from map(blend_row, (32, 256))
    yield from map(clouds_row, (100, 3000))
    yield from material_rows((9, 9, 18), 1024)
    yield from material_rows((90, 90, 180), 1_000_000)
    yield from map(color_row, (32, 256))
    yield from map(pose_row, (300, 1_000_000))
