import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from oracles.blobs import blob, centre_and_widths
from oracles.lobes import fibonacci_sphere
from remblai import Cloud, Grid, InputError, Mesh, Sphere, exact, lagrangian

DIRECTIONS = fibonacci_sphere(2000)
SPACES = [
    Grid(30),
    Grid((9, 12), (1, 2), 3, (True, False)),
    Grid((5, 6, 2)),
    Cloud(np.random.default_rng(0).random((150, 2))),
    Cloud(np.random.default_rng(0).random(40)),
    Cloud(np.random.default_rng(0).normal(size=(90, 3))),
    Sphere(fibonacci_sphere(150)),
]


def lobe(centre, sharpness=40, directions=DIRECTIONS):
    return np.exp(sharpness * (directions @ centre / np.linalg.norm(centre) - 1))


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(("lowest", "bands"), [(0, 1), (-0.5, 1), (0, 3)])
def test_ends_are_reached_and_the_total_is_linear(space, lowest, bands):
    source, target = np.random.default_rng(1).uniform(lowest, 1, (2, *space.shape)) ** 3
    times = np.array([0, 1e-9, 0.3, 1 - 1e-9, 1])
    frames = lagrangian.interpolate(source, 5 * target, times, space=space, bands=bands)
    np.testing.assert_allclose(
        frames[[0, 1, 3, 4]], [source, source, 5 * target, 5 * target], atol=1e-6
    )
    totals = (1 - times) * source.sum() + times * 5 * target.sum()
    np.testing.assert_allclose(frames.reshape(5, -1).sum(axis=1), totals, rtol=1e-9)
    assert frames.min() >= 0 or lowest < 0 or bands > 1


@pytest.mark.parametrize("shape", [(64,), (40, 48), (22, 22, 22)])
def test_a_translated_blob_stays_as_sharp(shape):
    start, end = np.full(len(shape), 7.0), np.array(shape) - 7.4
    frame = lagrangian.interpolate(blob(shape, start, 1.5), blob(shape, end, 1.5), 0.37)
    expected = blob(shape, start + 0.37 * (end - start), 1.5)
    np.testing.assert_allclose(centre_and_widths(frame), centre_and_widths(expected), rtol=0.015)
    assert np.abs(frame - expected).sum() < 0.04


def test_widths_change_linearly():
    frame = lagrangian.interpolate(blob((48, 48), (24, 24), 2), blob((48, 48), (24, 24), 6), 0.5)
    np.testing.assert_allclose(centre_and_widths(frame)[1], 4, rtol=0.02)


def test_hard_edges_move_and_leave_no_ghost():
    square = np.zeros((40, 40), np.float32)
    square[2:14, 3:15] = 1
    frame = lagrangian.interpolate(square, np.roll(square, (20, 16), (0, 1)), 0.5)
    assert frame.dtype == np.float32
    np.testing.assert_allclose(frame, np.roll(square, (10, 8), (0, 1)), atol=1e-5)


def test_signs_move_apart_and_a_missing_one_fades():
    def at(centre):
        return blob((150,), centre, 3)

    frame = lagrangian.interpolate(at(20) - at(50), at(80) - at(130), 0.5)
    np.testing.assert_allclose(frame, at(50) - at(90), atol=2e-3)
    np.testing.assert_allclose(lagrangian.interpolate(-at(20), 0 * at(20), 0.25), -0.75 * at(20))
    assert not lagrangian.interpolate(np.zeros(5), np.zeros(5), [0, 0.5, 1]).any()


def test_bands_let_a_peak_cross_a_heavy_background():
    source, target = (0.05 + blob((200,), centre, 1.5) for centre in (50, 150))
    plain, banded = (lagrangian.interpolate(source, target, 0.5, bands=n) for n in (1, 3))
    assert banded.argmax() == 100
    assert plain[100] < 0.06 < 0.2 < banded[100]


def test_channels_move_together():
    source, target = (
        np.outer(blob((60,), 10, 2), [1, 0, 0]),
        np.outer(blob((60,), 50, 2), [0, 0, 3]),
    )
    frame = lagrangian.interpolate(source, target, 0.5, space=Grid(60))
    np.testing.assert_allclose(frame, np.outer(blob((60,), 30, 2), [0.5, 0, 1.5]), atol=3e-3)


def test_a_ring_is_crossed_the_short_way():
    ring = Grid(40, periodic=True)
    assert lagrangian.interpolate(np.eye(40)[3], np.eye(40)[35], 0.5, space=ring)[39] == 1


def test_a_density_keeps_its_height_where_samples_thin_out():
    rng = np.random.default_rng(0)
    points = ((np.indices((60, 45)).reshape(2, -1).T + rng.random((2700, 2))) / (60, 45)) ** (
        1.6,
        1,
    )

    def bump(x):
        return np.exp(-((points - (x, 0.5)) ** 2).sum(axis=1) / (2 * 0.07**2))

    frame = lagrangian.interpolate(bump(0.25), bump(0.75), 0.5, space=Cloud(points), density=True)
    assert np.abs(frame - bump(0.5)).max() < 0.06


def test_a_lobe_follows_its_great_circle_in_any_frame():
    start, end = np.array([1.0, 0, 0]), np.array([np.cos(1), 0, np.sin(1)])
    frame = lagrangian.interpolate(lobe(start), lobe(end), 0.3, space=Sphere(DIRECTIONS))
    mean = frame @ DIRECTIONS
    np.testing.assert_allclose(
        mean / np.linalg.norm(mean), [np.cos(0.3), 0, np.sin(0.3)], atol=3e-3
    )
    assert frame.max() > 0.85
    turned = Sphere(Rotation.random(rng=0).apply(DIRECTIONS))
    np.testing.assert_allclose(
        lagrangian.interpolate(lobe(start), lobe(end), 0.3, space=turned), frame, atol=1e-6
    )


def test_a_map_may_repeat_its_poles():
    polar, around = np.meshgrid(np.linspace(0, np.pi, 25), np.linspace(0, 2 * np.pi, 49))
    grid = np.stack(
        [np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), np.cos(polar)], -1
    )
    ends = (lobe([x, 0, 3], 15, grid) for x in (-1, 1))
    frame = lagrangian.interpolate(*ends, 0.5, space=Sphere(grid), density=True)
    assert np.abs(frame - lobe([0, 0, 1], 15, grid)).max() < 0.15


def test_antipodes_meet_on_the_equator():
    sphere = Sphere(np.concatenate([[[0, 0, 1], [0, 0, -1]], fibonacci_sphere(500)]))
    frame = lagrangian.interpolate(*np.eye(502)[:2], 0.5, space=sphere)
    assert frame.sum() == pytest.approx(1)
    assert frame @ np.abs(sphere.points[:, 2]) < 0.15


def test_one_solve_serves_all_times(monkeypatch):
    solved = lagrangian.fit(blob((30,), 8, 2), blob((30,), 20, 2))
    monkeypatch.setattr(exact, "transport", None)
    assert solved.at([[0.25, 0.5]]).argmax(axis=-1).tolist() == [[11, 14]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"times": [1.2]}, "from 0"),
        ({"target": [1, 2]}, "one shape"),
        ({"source": [1, np.nan, 1]}, "NaN"),
        ({"source": Cloud([1, 2, 3])}, "apps.morph.clouds"),
        ({"space": Mesh(np.eye(3), [[0, 1, 2]])}, "not Mesh"),
        ({"space": Cloud([1, 2, 3]), "areas": [1, 0, 1]}, "areas"),
        ({"width": 0.1}, "width"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        lagrangian.interpolate(**{"source": [1, 2, 3], "target": [3, 2, 1], "times": 0.5} | changes)
