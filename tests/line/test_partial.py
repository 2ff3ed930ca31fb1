import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from oracles.partial import least_partial_cost
from remblai import InputError, line

DRAWS = {
    "normal": lambda rng, n: rng.normal(rng.normal(), rng.random(), n),
    "ties": lambda rng, n: rng.integers(0, 6, n) / 2,
    "near ties": lambda rng, n: rng.integers(0, 4, n) + 1e-13 * rng.random(n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
}


def cost(x, y):
    matches = line.partial_assign(x, y)
    assert len(set(matches)) == len(x)
    return np.sum((x - y[matches]) ** 2)


@pytest.mark.parametrize("kind", DRAWS)
def test_the_cost_is_that_of_dynamic_programming(kind):
    rng = np.random.default_rng(0)
    for n in [*rng.integers(1, 25, 800), 1000, 3000]:
        x, y = DRAWS[kind](rng, rng.integers(1, n + 1)), DRAWS[kind](rng, n)
        assert cost(x, y) == pytest.approx(least_partial_cost(x, y), rel=1e-12, abs=1e-24)


def test_the_cost_is_that_of_a_rectangular_assignment():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=120), rng.uniform(-3, 3, 200)
    costs = np.subtract.outer(x, y) ** 2
    assert cost(x, y) == pytest.approx(costs[linear_sum_assignment(costs)].sum())


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_length_does_not_matter(unit):
    x, y = np.split(np.random.default_rng(2).normal(size=100), [40])
    np.testing.assert_array_equal(
        line.partial_assign(x * unit, y * unit), line.partial_assign(x, y)
    )


def test_small_integers_do_not_wrap():
    assert line.partial_assign(np.uint8([250, 3]), np.uint8([0, 100, 255])).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        ([1, 2], [1], "swap"),
        ([np.nan], [1], "NaN"),
        ([[1, 2]], [1, 2], "shape"),
        ([], [1], "empty"),
    ],
)
def test_bad_input_is_named(x, y, words):
    with pytest.raises(InputError, match=words):
        line.partial_assign(x, y)
