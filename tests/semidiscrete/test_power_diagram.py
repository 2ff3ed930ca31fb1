import numpy as np
import pytest
from scipy.spatial import ConvexHull, Delaunay

from oracles import cells as naive
from remblai import Grid, InputError, Mesh
from remblai.semidiscrete import power_diagram

both = pytest.mark.parametrize("ndim", [2, 3])


def unit_grid(shape, periodic=False):
    return Grid(shape, 1 / np.array(shape), 0.5 / np.array(shape), periodic)


def assert_matches(diagram, masses, first, second):
    np.testing.assert_allclose(diagram.cell_masses, masses, atol=1e-10)
    np.testing.assert_allclose(diagram.centroids * diagram.cell_masses[:, None], first, atol=1e-9)
    np.testing.assert_allclose(diagram.second_moments, second, atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 1), (4, 3), (37, 1), (1, 1, 1), (3, 2, 2), (19, 1, 1)])
def test_integrals_match_qhull_pixel_by_pixel(shape):
    rng, ndim = np.random.default_rng(0), len(shape)
    spacing = rng.uniform(0.8, 1.2, ndim) / shape
    sites, potentials = rng.uniform(2.9, 4, (5, ndim)), rng.uniform(0, 0.1, 5)
    density = rng.random(shape)
    diagram = power_diagram(sites, potentials, density=density, space=Grid(shape, spacing, 3.0))
    assert_matches(diagram, *naive.integrals(sites, potentials, density, 3 - spacing / 2, spacing))


@both
def test_a_convex_domain_cuts_the_cells(ndim):
    rng = np.random.default_rng(1)
    sites, corners = rng.random((6, ndim)), rng.uniform(-0.1, 1.1, (9, ndim))
    density, hull = rng.random((2,) * ndim), ConvexHull(corners)
    diagram = power_diagram(sites, density=density, space=unit_grid(density.shape), domain=corners)
    half = np.full(ndim, 0.5)
    assert_matches(diagram, *naive.integrals(sites, np.zeros(6), density, 0, half, hull.equations))
    assert power_diagram(sites, domain=corners).cell_masses.sum() == pytest.approx(hull.volume)


@both
@pytest.mark.parametrize("count", [1, 2, 40])
def test_a_torus_is_the_middle_of_its_tiling(ndim, count):
    rng = np.random.default_rng(2)
    sites, potentials = rng.random((count, ndim)), rng.uniform(0, 0.03, count)
    density = rng.random((3,) * ndim)
    torus = power_diagram(
        sites + 7, potentials, density=density, space=unit_grid(density.shape, True)
    )
    shifts = Grid((3,) * ndim, origin=-1).points
    tiling = power_diagram(
        (shifts[:, None] + sites).reshape(-1, ndim),
        np.tile(potentials, len(shifts)),
        density=np.tile(density, (3,) * ndim),
        space=Grid((9,) * ndim, 1 / 3, -5 / 6),
    )
    middle = slice(len(shifts) // 2 * count, (len(shifts) // 2 + 1) * count)
    np.testing.assert_allclose(torus.cell_masses, tiling.cell_masses[middle], atol=1e-12)
    np.testing.assert_allclose(torus.centroids - 7, tiling.centroids[middle], atol=1e-9)
    points = rng.uniform(-2, 2, (200, ndim))
    assert (torus.locate(points) == naive.owners(points, sites, potentials, 1.0)[0]).all()


@both
@pytest.mark.parametrize("kind", naive.AWKWARD)
def test_masses_sum_to_the_total_whatever_the_sites(ndim, kind):
    rng = np.random.default_rng(3)
    sites, density = naive.awkward_sites(kind, 729, ndim, rng), rng.random((9,) * ndim)
    for potentials in (None, rng.normal(0, 0.01, len(sites))):
        assert power_diagram(sites, potentials).cell_masses.sum() == pytest.approx(1, abs=1e-11)
        for periodic in (False, True):
            space = unit_grid(density.shape, periodic)
            masses = power_diagram(sites, potentials, density=density, space=space).cell_masses
            assert masses.sum() == pytest.approx(density.sum(), rel=1e-11)


@both
def test_a_lattice_has_equal_cells_and_no_diagonal_neighbours(ndim):
    grid = Grid((5,) * ndim, 0.1, 1e6)
    diagram = power_diagram(Grid((5,) * ndim).points, space=Grid((5,) * ndim))
    np.testing.assert_allclose(diagram.neighbours.data, 1)
    assert diagram.neighbours.nnz == 2 * ndim * 4 * 5 ** (ndim - 1)
    np.testing.assert_allclose(power_diagram(grid.points, space=grid).cell_masses, 0.1**ndim, 1e-7)


def test_equal_sites_share_a_cell_unless_one_has_the_higher_potential():
    sites = [[0.25, 0.5], [0.75, 0.5], [0.25, 0.5]]
    np.testing.assert_allclose(power_diagram(sites).cell_masses, [0.25, 0.5, 0.25])
    hidden = power_diagram(sites, [-1e-9, 0, 0])
    np.testing.assert_allclose(hidden.cell_masses, [0, 0.5, 0.5])
    assert len(hidden.cells(0)[0]) == 0


@both
def test_voronoi_neighbours_are_delaunay_edges_and_cells_are_their_hulls(ndim):
    sites = np.random.default_rng(4).random((60, ndim))
    fenced, corners = np.vstack([sites, np.eye(ndim + 1, ndim) * 20 - 3]), ndim + 1
    diagram = power_diagram(fenced, space=Grid((1,) * ndim, 1e3))  # No inner cell meets a wall.
    starts, others = Delaunay(fenced).vertex_neighbor_vertices
    for site, row in enumerate(diagram.neighbours.toarray()[:-corners]):
        assert set(np.flatnonzero(row[:-corners])) == set(
            others[starts[site] : starts[site + 1]]
        ) & set(range(60))
    diagram = power_diagram(sites)
    volumes = [ConvexHull(np.vstack(cell)).volume for cell in diagram.cells()]
    np.testing.assert_allclose(volumes, diagram.cell_masses)


@both
def test_points_go_to_the_site_of_least_power(ndim):
    rng = np.random.default_rng(5)
    sites, points = rng.random((500, ndim)), rng.random((20, 50, ndim))
    potentials = np.sin(5 * sites).sum(axis=1) / 20
    expected = naive.owners(points.reshape(-1, ndim), sites, potentials)[0]
    assert (power_diagram(sites, potentials).locate(points) == expected.reshape(20, 50)).all()


def test_a_ball_cut_by_a_wall_has_the_closed_form():
    radius, height = 0.3, 0.1
    disc = power_diagram([[height, 0.5]], [radius**2], balls=True)
    chord = np.sqrt(radius**2 - height**2)
    area = radius**2 * np.arccos(-height / radius) + height * chord
    assert disc.cell_masses[0] == pytest.approx(area, rel=1e-13)
    assert disc.centroids[0] == pytest.approx([height + 2 * chord**3 / (3 * area), 0.5])
    for height in (0.1, 0.0, -0.1):
        ball, depth = power_diagram([[height, 0.5, 0.5]], [radius**2], balls=True), radius + height
        assert ball.cell_masses[0] == pytest.approx(np.pi * depth**2 * (radius - depth / 3), 1e-13)
    octant = power_diagram([[0.0, 0, 0]], [radius**2], balls=True)
    assert octant.centroids[0] == pytest.approx(3 * radius / 8)
    assert octant.second_moments[0] == pytest.approx(np.pi * radius**5 / 10)
    assert power_diagram([[-1.0, 0.5, 0.5]], [0.5], balls=True).cell_masses[0] == 0


@pytest.mark.parametrize(("ndim", "samples"), [(2, 600), (3, 66)])
@pytest.mark.parametrize("side", [1, 3])
def test_cells_cut_by_balls_match_a_fine_count(ndim, samples, side):
    rng = np.random.default_rng(6)
    sites, potentials = rng.uniform(-0.1, 1.1, (8, ndim)), rng.uniform(0.03, 0.2, 8)
    density, points = rng.random((side,) * ndim), unit_grid((samples,) * ndim).points
    diagram = power_diagram(
        sites, potentials, density=density, space=unit_grid(density.shape), balls=True
    )
    owners, powers = naive.owners(points, sites, potentials)
    masses = density[tuple((points * side).astype(int).T)] * (powers < 0) * (side / samples) ** ndim
    seconds = np.bincount(owners, masses * (powers + potentials[owners]), 8)
    np.testing.assert_allclose(
        diagram.cell_masses, np.bincount(owners, masses, 8), atol=2e-4 * density.sum()
    )
    np.testing.assert_allclose(diagram.second_moments, seconds, atol=3e-5 * density.sum())
    assert (diagram.locate(points[::50]) == np.where(powers < 0, owners, -1)[::50]).all()


def test_faint_cells_keep_their_digits():
    density = 10.0 ** -np.arange(100)[:, None] * np.ones(4)
    sites = np.column_stack([np.arange(0.5, 100, 2), np.full(50, 1.5)])
    expected = density.reshape(50, -1).sum(axis=1)
    np.testing.assert_allclose(power_diagram(sites, density=density).cell_masses, expected, 1e-11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sites": [[0, np.nan]]}, "sites holds NaN"),
        ({"sites": [0.1, 0.2]}, r"shaped \(n, 2\)"),
        ({"sites": np.ones((3, 4))}, r"shaped \(n, 2\)"),
        ({"potentials": [1, 2]}, "one for each"),
        ({"density": np.zeros((3, 3))}, "all zero"),
        ({"density": np.ones((2, 2, 2))}, "3-D"),
        ({"density": np.ones(5)}, "remblai.line"),
        ({"space": Mesh(np.eye(3), [[0, 1, 2]])}, "must be a Grid"),
        ({"domain": [[0, 0], [1, 1], [2, 2]]}, "flat"),
        ({"domain": [[5, 5], [6, 5], [5, 6]], "space": Grid((2, 2))}, "outside"),
        ({"domain": [[0, 0], [1, 0], [0, 1]], "space": Grid((2, 2), periodic=True)}, "periodic"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        power_diagram(**{"sites": [[0.5, 0.5]]} | arguments)
