import numpy as np

from remblai._numerics.anderson import Anderson


def iterate(function, point, n_steps, max_jump=100.0):
    anderson = Anderson(max_jump)
    for _ in range(n_steps):
        image = function(point)
        point = anderson.propose(image, image - point)
        assert abs(point - image).max() <= max_jump * (1 + 1e-12)
    return point


def test_a_slow_linear_iteration_is_solved_in_a_few_steps():
    rates = np.array([0.99, 0.9, 0.5, -0.7])
    limit = iterate(lambda x: rates * x + (1 - rates), np.zeros(4), 30)
    np.testing.assert_allclose(limit, 1, atol=1e-6)


def test_jumps_are_limited():
    np.testing.assert_allclose(
        iterate(lambda x: 0.99 * x + 0.1, np.zeros(2), 30, 1.0), 10, atol=1e-6
    )


def test_a_fixed_point_is_kept():
    np.testing.assert_array_equal(iterate(lambda x: x, np.ones(3), 4), 1)


def test_a_jump_that_makes_matters_worse_is_undone():
    anderson = Anderson(max_jump=100.0)
    anderson.propose(np.array([1.0]), np.array([1.0]))
    assert anderson.propose(np.array([1.9]), np.array([0.9])) > 9
    assert anderson.propose(np.array([50.0]), np.array([40.0])) == 1.9
