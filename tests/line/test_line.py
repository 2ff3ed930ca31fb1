import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from oracles.programs import certify, power_costs, unit
from remblai import Cloud, Grid, InputError, line


def blob(centre, sigma, count=81):
    return unit(np.exp(-((np.arange(count) - centre) ** 2) / (2 * sigma**2)))


@pytest.mark.parametrize("p", [1, 1.5, 2, 4])
@pytest.mark.parametrize("seed", range(8))
def test_plans_are_certified_with_ties_and_empty_cells(seed, p):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 40, 2)
    x, y = rng.integers(0, 12, n), rng.normal(size=m) * 5
    a, b = rng.integers(0, 3, n), rng.random(m) * (rng.random(m) < 0.7)
    a[0] = b[0] = 1
    result = line.transport(Cloud(x, a), Cloud(y, b), p=p)
    certify(result, a, b, power_costs(x[:, None], y[:, None], p))
    assert line.distance(Cloud(x, a), Cloud(y, b), p=p) == pytest.approx(result.distance)


def test_masses_equal_up_to_rounding_give_the_closed_form():
    a, b = (1e8 * unit(masses) for masses in np.random.default_rng(0).random((2, 100)))
    expected = np.abs(np.cumsum(a - b)).sum() / 1e8
    assert line.transport(a, b, p=1).cost == pytest.approx(expected, rel=1e-12)


def test_batches_agree_with_scipy_pair_by_pair():
    rng = np.random.default_rng(1)
    x, y, b = rng.normal(size=(50, 4)), rng.random((31, 4)), rng.random(31)
    expected = [wasserstein_distance(x[:, k], y[:, k], None, b) for k in range(4)]
    np.testing.assert_allclose(line.distance(Cloud(x), Cloud(y, b), p=1), expected)

    rows, bins = rng.random((5, 31)), y[:, 0]
    expected = [wasserstein_distance(bins, bins, row, b) for row in rows]
    np.testing.assert_allclose(line.distance(rows, b, space=Cloud(bins), p=1), expected)
    assert line.distance(rows.astype("f4"), b.astype("f4")).dtype == np.float32


@pytest.mark.parametrize("p", [1, 2, 3])
def test_spread_cells_are_the_limit_of_finer_atoms(p):
    a, b = np.random.default_rng(2).integers(0, 4, (2, 12))
    fine = line.distance(a.repeat(2000), b.repeat(2000), space=Grid(24_000, 0.5 / 2000), p=p)
    assert line.distance(a, b, space=Grid(12, 0.5), p=p, spread=True) == pytest.approx(fine, 1e-5)


def test_spikes_stay_sharp():
    measures = np.zeros((2, 41))
    measures[0, [4, 8]] = measures[1, [28, 32]] = 0.5
    np.testing.assert_allclose(line.barycenter(measures).masses, np.roll(measures[0], 12))


@pytest.mark.parametrize("sigma", [1, 3])
def test_widths_average_and_end_points_are_the_inputs(sigma):
    measures = np.array([blob(40, sigma), blob(40, 3 * sigma)])
    ends = line.barycenter(measures, [[1, 0], [0.5, 0.5], [0, 1]]).masses
    np.testing.assert_allclose(ends[[0, 2]], measures, rtol=1e-14)
    assert ends[1].sum() == pytest.approx(1)
    # Filling the inputs' cells adds 1/12 to their variances, and binning the result as much again.
    width = np.sqrt(np.array([1, 9]) * sigma**2 + 1 / 12).mean()
    assert ends[1] @ (np.arange(81) - 40) ** 2 == pytest.approx(width**2 + 1 / 12, abs=0.03)


@pytest.mark.parametrize("count", [2, 3, 50])
def test_the_barycenter_of_histograms_bins_their_mean_quantiles(count):
    rng = np.random.default_rng(count)
    counts = rng.multinomial(20, rng.dirichlet(np.full(15, 0.3), count))  # Gaps and equal levels.
    weights, steps = rng.dirichlet(np.ones(count)), 5000
    quantiles = [
        np.concatenate([cell + (np.arange(n) + 0.5) / n for cell, n in enumerate(row) if n])
        for row in steps * counts
    ]
    expected = np.bincount((weights @ quantiles).astype(int), minlength=15) / (20 * steps)
    np.testing.assert_allclose(line.barycenter(counts, weights).masses, expected, atol=2e-5)


def test_the_barycenter_of_samples_averages_their_sorted_values():
    x, y, z = np.random.default_rng(3).normal(size=(3, 30))
    result = line.barycenter([Cloud(x), Cloud(y), Cloud(z)], [2, 1, 1])
    np.testing.assert_allclose(result.points[:, 0], (2 * np.sort(x) + np.sort(y) + np.sort(z)) / 4)
    np.testing.assert_allclose(result.masses, 1 / 30)


def test_the_barycenter_of_two_weighted_clouds_lies_on_their_geodesic():
    rng = np.random.default_rng(4)
    first, second = Cloud(*rng.random((2, 17))), Cloud(*rng.random((2, 40)))
    found = line.barycenter([first, second], [0.7, 0.3])
    between, whole = Cloud(found.points, found.masses), line.distance(first, second)
    assert line.distance(first, between) == pytest.approx(0.3 * whole)
    assert line.distance(between, second) == pytest.approx(0.7 * whole)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: line.transport(np.ones((2, 2)), np.ones((2, 2))), "not on a line"),
        (lambda: line.transport([1, 1], [1, 1], space=Grid(2, periodic=True)), "periodic"),
        (lambda: line.distance(np.ones((2, 5)), np.ones((3, 5))), "as many"),
        (lambda: line.distance([[1, 1], [0, 0]], [1, 1]), r"source\[1\] is all zero"),
        (lambda: line.distance(Cloud([0]), Cloud([1e200])), "overflow"),
        (lambda: line.barycenter([Cloud([0]), Cloud([1])], [[1, 1]]), "one row"),
    ],
)
def test_bad_input_is_refused_with_the_reason(call, message):
    with pytest.raises(InputError, match=message):
        call()
