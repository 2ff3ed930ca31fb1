import numpy as np
import pytest
from scipy.spatial import KDTree

from oracles.partial import plane_sliced_distance
from remblai import Cloud, sliced


def ring(size, rng):
    angles = rng.uniform(0, 2 * np.pi, size)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + 3


@pytest.mark.parametrize("size", [200, 400, 600])
def test_the_moved_cloud_is_distributed_like_the_target(size):
    rng = np.random.default_rng(0)
    source, target = rng.random((400, 2)), ring(size, rng)
    moved = sliced.transport(Cloud(source), Cloud(target))
    assert plane_sliced_distance(moved.points, target) < 0.02


@pytest.mark.parametrize("ndim", [1, 2, 3, 6])
def test_a_scaled_and_shifted_copy_is_reached_point_for_point(ndim):
    points = np.random.default_rng(0).normal(size=(60, ndim))
    moved = sliced.transport(Cloud(points), Cloud(2 * points[::-1] + 5))
    np.testing.assert_allclose(moved.points, 2 * points + 5, atol=1e-9)


def test_masses_are_kept_and_respected():
    source = Cloud(np.float32([0, 1, 2, 3]), [3, 0, 1, 4])
    moved = sliced.transport(source, Cloud([5, 10, 20, 99], [0, 1, 1, 0]))
    np.testing.assert_allclose(moved.points[:, 0], [10, 10, 10, 20])
    np.testing.assert_array_equal(moved.masses, source.masses)
    assert moved.points.dtype == np.float32


def test_partial_transport_leaves_a_distant_surplus_alone():
    rng = np.random.default_rng(0)
    near = ring(300, rng)
    target = Cloud(np.vstack([near, rng.normal(size=(60, 2)) + 1000]))
    source = Cloud(near + rng.normal(0, 0.3, (300, 2)))
    distances = KDTree(near).query(sliced.transport(source, target, partial=True).points)[0]
    assert np.median(distances) < 0.02
    assert distances.max() < 0.2
    assert sliced.transport(source, target).points.max() > 900


def test_a_subset_stays_where_it_is():
    points = np.random.default_rng(0).normal(size=(300, 3))
    moved = sliced.transport(Cloud(points[:200]), Cloud(points), partial=True)
    np.testing.assert_allclose(moved.points, points[:200], atol=1e-12)


def test_threads_do_not_change_the_result(monkeypatch):
    x, y = map(Cloud, np.split(np.random.default_rng(0).normal(size=(45_000, 3)), [20_000]))
    results = []
    for threads in "13":
        monkeypatch.setenv("REMBLAI_NUM_THREADS", threads)
        results.append(sliced.transport(x, y, partial=True, n_directions=7).points)
    np.testing.assert_array_equal(*results)
