import numpy as np
import pytest

from remblai import Grid, InputError
from remblai.semidiscrete import power_diagram, quantize

TORUS = Grid((1, 1), origin=0.5, periodic=True)


def test_both_iterations_come_close_to_the_hexagons_and_lbfgs_sooner():
    lloyd, lbfgs = (quantize(None, 400, space=TORUS, memory=memory) for memory in (0, 8))
    for result in (lloyd, lbfgs):
        assert 1 < result.cost / (5 / (18 * np.sqrt(3) * 400)) < 1.02
    assert lbfgs.convergence.iterations < lloyd.convergence.iterations / 2


@pytest.mark.parametrize("ndim", [2, 3])
def test_sites_are_the_centroids_of_their_voronoi_cells(ndim):
    density = np.random.default_rng(0).random((5,) * ndim)
    result = quantize(density, 30, tol=1e-5)
    assert result.convergence.converged
    np.testing.assert_allclose(
        power_diagram(result.sites, density=density).centroids, result.sites, atol=1e-4
    )


def test_blue_noise_has_a_blue_and_round_spectrum():
    frequencies, power = np.arange(-48, 49), 0
    for seed in range(10):
        dots = quantize(None, 256, space=TORUS, equal_masses=True, rng=seed)
        rows, columns = (np.exp(-2j * np.pi * np.outer(frequencies, axis)) for axis in dots.sites.T)
        power = power + np.abs(rows @ columns.T).ravel() ** 2 / (10 * 256)
        assert np.mean(np.diff(dots.neighbours.indptr) == 6) < 0.8
    rings = np.hypot(frequencies[:, None], frequencies).round().astype(int).ravel()
    means = np.bincount(rings, power) / np.bincount(rings)
    anisotropy = np.bincount(rings, power**2) / np.bincount(rings) / means**2 - 1
    assert means[1:10].max() < 0.01
    assert means[30:48].mean() == pytest.approx(1, abs=0.1)
    assert 10 * np.log10(anisotropy[8:48].mean()) < -7


@pytest.mark.parametrize("ndim", [2, 3])
def test_equal_masses_follow_the_density(ndim):
    density = np.array([3.0, 0, 1]).reshape(3, *(1,) * (ndim - 1))
    dots = quantize(density, 200, equal_masses=True)
    masses = power_diagram(dots.sites, dots.potentials, density=density).cell_masses
    np.testing.assert_allclose(masses, 4 / 200, rtol=1e-6)
    assert np.count_nonzero(dots.sites[:, 0] < 1) == pytest.approx(150, abs=1)


@pytest.mark.parametrize("equal_masses", [False, True])
def test_one_site_sits_at_the_centroid_of_a_domain(equal_masses):
    result = quantize(None, 1, domain=[[0, 0], [3, 0], [0, 3]], equal_masses=equal_masses)
    np.testing.assert_allclose(result.sites, [[1, 1]])


def test_a_seed_repeats_and_a_budget_is_reported():
    first, second = (quantize(None, 100, max_iter=2, rng=5) for _ in range(2))
    np.testing.assert_array_equal(first.sites, second.sites)
    assert (first.convergence.converged, first.convergence.iterations) == (False, 2)


@pytest.mark.parametrize("n_sites", [0, 2.5, 10**9])
def test_a_bad_count_is_refused(n_sites):
    with pytest.raises(InputError, match="n_sites"):
        quantize(None, n_sites)
