import numpy as np
import pytest

from oracles.partial import plane_sliced_distance
from remblai import Cloud, ConvergenceError, InputError, sliced


def unlike_clouds():
    rng = np.random.default_rng(0)
    return rng.random((120, 2)) * [4, 1], rng.normal(size=(240, 2)) * [0.3, 1] + 2


@pytest.mark.parametrize("ndim", [1, 2, 5])
def test_scaled_copies_of_unequal_sizes_give_the_mean_copy(ndim):
    points = np.random.default_rng(0).normal(size=(40, ndim))
    clouds = [Cloud(points), Cloud(np.tile(3 * points + 4, (2, 1)))]
    found = sliced.barycenter(clouds, [3, 1], n_points=40)
    expected = Cloud(1.5 * points + 1)
    assert sliced.distance(Cloud(found.points, found.masses), expected) < 1e-12


def test_the_energy_is_within_a_hair_of_its_lower_bound():
    x, y = unlike_clouds()
    found = sliced.barycenter([Cloud(x), Cloud(y)], [0.3, 0.7])
    to_x, to_y = (plane_sliced_distance(found.points, cloud) for cloud in (x, y))
    bound = 0.3 * 0.7 * plane_sliced_distance(x, y) ** 2  # By the triangle inequality.
    assert found.points.shape == (240, 2)
    assert bound <= 0.3 * to_x**2 + 0.7 * to_y**2 < 1.03 * bound


def test_on_the_line_it_is_the_mean_quantile_function():
    found = sliced.barycenter([Cloud([0, 10], [1, 3]), Cloud([2, 4])], n_points=4)
    np.testing.assert_allclose(np.sort(found.points[:, 0]), [1, 6, 7, 7])


def test_an_endpoint_is_the_input_itself():
    x, y = unlike_clouds()
    np.testing.assert_array_equal(sliced.barycenter([Cloud(x), Cloud(y)], [1, 0]).points, x)


def test_single_points_give_their_mean():
    found = sliced.barycenter([Cloud([[0, 0]] * 3), Cloud([[2, 4]])])
    np.testing.assert_allclose(found.points, [[1, 2]] * 3)


def test_a_missed_tolerance_raises_with_the_last_iterate():
    with pytest.raises(ConvergenceError, match="max_iter") as caught:
        sliced.barycenter([*map(Cloud, unlike_clouds())], max_iter=2)
    assert caught.value.result.convergence.iterations == 2


@pytest.mark.parametrize(
    ("clouds", "options", "words"),
    [
        ([], {}, "one or more"),
        ([Cloud(np.eye(2)), Cloud(np.eye(3))], {}, "mixes dimensions"),
        ([Cloud(np.eye(3))] * 2, {"n_directions": 2}, "at least 3"),
        ([Cloud(np.eye(3))] * 2, {"n_points": 10**9}, "limit"),
        ([Cloud(np.eye(3))] * 2, {"weights": [1, 2, 3]}, "weights"),
    ],
)
def test_bad_input_is_named(clouds, options, words):
    with pytest.raises(InputError, match=words):
        sliced.barycenter(clouds, **options)


def test_clouds_may_come_from_a_generator():
    found = sliced.barycenter(Cloud([[x, 1.0]]) for x in (0, 4))
    np.testing.assert_allclose(found.points, [[2, 1]])
