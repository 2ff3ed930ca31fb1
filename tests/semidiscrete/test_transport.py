import numpy as np
import pytest

import remblai
from oracles import cells as naive
from remblai import Cloud, ConvergenceError, Grid, InputError
from remblai.semidiscrete import MovingCells, power_diagram, transport

both = pytest.mark.parametrize("ndim", [2, 3])


def assert_certified(result, masses, **arguments):
    """A power diagram with the right masses is optimal, so build it afresh from the potentials."""
    fresh = power_diagram(
        result.sites, result.potentials, density=result.density, space=result.space, **arguments
    )
    total = 1 if result.density is None else result.density.sum()
    np.testing.assert_allclose(fresh.cell_masses / total, masses, rtol=2e-6)
    assert result.cost == pytest.approx(fresh.second_moments.sum() / total)


@both
@pytest.mark.parametrize("kind", naive.AWKWARD)
def test_every_kind_of_sites_gets_equal_masses(ndim, kind):
    sites = naive.awkward_sites(kind, 400, ndim, np.random.default_rng(0))
    result = transport(None, sites)
    np.testing.assert_allclose(result.cell_masses, 1 / len(sites), rtol=1e-6)
    np.testing.assert_allclose(result.cell_masses @ result.centroids, 0.5)


@both
@pytest.mark.parametrize("periodic", [False, True, "first axis"])
def test_the_potentials_certify_uneven_masses_on_an_uneven_density(ndim, periodic):
    rng = np.random.default_rng(1)
    density, masses = rng.random((6,) * ndim) ** 3, 10 ** rng.uniform(-4, 0, 200)
    space = Grid(
        density.shape, periodic=np.arange(ndim) == 0 if periodic == "first axis" else periodic
    )
    result = transport(density, Cloud(rng.normal(8, 2, (200, ndim)), masses), space=space)
    assert_certified(result, masses / masses.sum())


def test_collinear_sites_get_strips_at_the_quantiles():
    masses = np.array([0.1, 0.4, 0.2, 0.3])
    result = transport(None, Cloud([[x, 7.0] for x in (0.1, 0.2, 0.6, 5)], masses))
    np.testing.assert_allclose(result.centroids[:, 0], np.cumsum(masses) - masses / 2, atol=1e-6)


def test_duplicates_get_a_third_each_and_massless_sites_nothing():
    sites = Cloud([[0.3, 0.3], [0.5, 0.5], [0.3, 0.3], [0.8, 0.6]], [1, 0, 1, 1])
    result = transport(None, sites)
    assert_certified(result, [1 / 3, 0, 1 / 3, 1 / 3])
    assert result.cell_masses[1] == 0


@both
def test_one_site_takes_everything_at_the_known_cost(ndim):
    assert transport(None, np.full((1, ndim), 2.5)).cost == pytest.approx(ndim * (4 + 1 / 12))


def test_moving_and_scaling_the_sites_keeps_their_cells():
    rng = np.random.default_rng(2)
    density, sites = rng.random((8, 12)), rng.random((300, 2))
    near, far = (
        transport(density, sites, tol=1e-10),
        transport(density, 1e4 * sites - 3e7, tol=1e-10),
    )
    np.testing.assert_allclose(far.centroids, near.centroids, atol=1e-7)


@both
@pytest.mark.parametrize("heights", [(1, 1), (1, 1.37)])
def test_mass_crosses_gaps_in_the_density(ndim, heights):
    density = np.zeros((12,) * ndim)
    density[(slice(1, 3),) * ndim], density[(slice(-3, -1),) * ndim] = heights
    result = transport(density, np.random.default_rng(3).uniform(0, 11, (300, ndim)))
    assert_certified(result, 1 / 300)


def test_sites_outside_a_convex_domain_share_it():
    corners = [[0, 0], [4, 0], [0, 1]]
    result = transport(None, np.random.default_rng(4).random((200, 2)) * 4, domain=corners)
    fresh = power_diagram(result.sites, result.potentials, domain=corners)
    np.testing.assert_allclose(fresh.cell_masses, 2 / 200, rtol=2e-6)


def test_the_cost_agrees_with_a_fine_discrete_problem():
    ot = pytest.importorskip("ot")
    rng = np.random.default_rng(5)
    density, sites = rng.random((4, 4)), rng.uniform(0, 3, (9, 2))
    fine = np.kron(density, np.ones((10, 10))).ravel()
    costs = ot.dist(Grid((40, 40), 0.1, -0.45).points, sites)
    expected = ot.emd2(fine / fine.sum(), np.full(9, 1 / 9), costs) + 2 * 0.1**2 / 12
    assert transport(density, sites).cost == pytest.approx(expected, rel=2e-3)


@both
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
@pytest.mark.parametrize("holed", [False, True])
def test_partial_transport_takes_its_share(ndim, share, holed):
    rng = np.random.default_rng(6)
    density = (
        rng.random((4,) * ndim) * (rng.random((4,) * ndim) > 0.3) if holed else np.ones((4,) * ndim)
    )
    result = transport(density, rng.normal(1, 1, (80, ndim)), share=share)
    assert_certified(result, share / 80, balls=True)


def test_a_lone_site_takes_a_disc():
    result = transport(None, [[0.5, 0.5]], share=0.1)
    assert result.potentials[0] == pytest.approx(0.1 / np.pi)
    assert result.cost == pytest.approx(0.1**2 / (2 * np.pi))


def test_the_map_and_the_interpolation_run_from_the_density_to_the_sites():
    rng = np.random.default_rng(7)
    density, sites = rng.random((20, 30)), Cloud(rng.random((12, 2)) * 20, rng.random(12))
    result = transport(density, sites)
    owners = naive.owners(result.space.points, sites.points, result.potentials)[0]
    np.testing.assert_array_equal(result.map, sites.points[owners].reshape(20, 30, 2))
    start, middle, end = (result.at(time) for time in (0, 0.5, 1))
    mean = np.average(result.space.points, axis=0, weights=density.ravel())
    np.testing.assert_allclose(start.masses @ start.points, mean, atol=0.05)
    np.testing.assert_allclose(middle.points, (start.points + end.points) / 2, atol=1e-12)
    arrived = naive.owners(end.points, sites.points, 0)[0]
    np.testing.assert_allclose(np.bincount(arrived, end.masses), result.cell_masses)


def test_a_photo_takes_few_steps(data):
    grey = remblai.io.read_photo(data / "photos" / "coffee.png").pixels.mean(axis=2)
    result = transport(grey, np.random.default_rng(8).random((5000, 2)) * grey.shape)
    assert_certified(result, 1 / 5000)
    assert result.convergence.iterations < 12


def test_the_thread_count_changes_no_bit(monkeypatch):
    sites, results = np.random.default_rng(9).normal(size=(6000, 2)), []
    for threads in "13":
        monkeypatch.setenv("REMBLAI_NUM_THREADS", threads)
        results.append(transport(None, sites).potentials)
    np.testing.assert_array_equal(*results)


def test_float32_sites_give_float32_cells_and_are_left_alone():
    sites = np.random.default_rng(10).random((50, 2), np.float32)
    sites.flags.writeable = False
    result = transport(np.ones((3, 3), ">i2"), sites)
    assert result.centroids.dtype == result.cell_masses.dtype == np.float32
    assert_certified(result, 1 / 50)


def test_a_missed_tolerance_raises_with_the_last_iterate():
    sites = np.random.default_rng(11).random((100, 2))
    with pytest.raises(ConvergenceError, match="raise max_iter") as caught:
        transport(None, sites, max_iter=1)
    assert caught.value.result.cell_masses.sum() == pytest.approx(1)
    with pytest.raises(ConvergenceError, match="raise tol"):
        transport(None, sites, tol=1e-18)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"density": np.zeros((2, 2))}, "density is all zero"),
        ({"density": [[1, -1], [1, 1]]}, "negative"),
        ({"sites": [[0, np.inf]]}, "sites holds infinity"),
        ({"share": 1.5}, "at most 1"),
        ({"tol": 0}, "tol"),
        ({"density": np.eye(4), "domain": [[2, 0], [3, 0], [3, 1]]}, "zero within domain"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        transport(**{"density": np.ones((2, 2)), "sites": [[0.5, 0.5]]} | arguments)


@both
@pytest.mark.parametrize("share", [0.4, 1])
def test_moving_cells_are_those_of_a_fresh_transport(ndim, share):
    rng = np.random.default_rng(12)
    positions = rng.random((200, ndim))
    cells = MovingCells(positions, share=share)
    for stride in (0.003, 0.3):
        positions = positions + rng.normal(0, stride, positions.shape)
        cells.move(positions)
        fresh = transport(None, positions, share=share)
        np.testing.assert_allclose(positions + cells.pulls, fresh.centroids, atol=1e-5)
        assert cells.cost * share == pytest.approx(fresh.cost, rel=1e-5)
    with pytest.raises(InputError, match="must stay"):
        cells.move(positions[1:])
