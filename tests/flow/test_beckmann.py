import numpy as np
import pytest
import trimesh

from oracles.blobs import blob
from remblai import Cloud, ConvergenceError, Grid, InputError, Mesh, exact, flow, io
from remblai._numerics import cholesky


def spike(mesh, point):
    return np.arange(mesh.size) == np.linalg.norm(mesh.vertices - point, axis=1).argmin()


def tilted(mesh):
    """Densities whose difference is z / 4π on the unit sphere, where W₁ = π / 8."""
    return mesh.areas, mesh.areas * (1 + mesh.vertices[:, 2])


def inflow(mesh, flux):
    """The mass that reaches each vertex: half the flux through the far edges of its triangles."""
    corners = mesh.vertices[mesh.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    inwards = np.cross(normals[:, None], np.roll(corners, -2, 1) - np.roll(corners, -1, 1))
    return np.bincount(mesh.faces.ravel(), (inwards * flux[:, None]).sum(axis=2).ravel() / 2)


def test_the_sphere_improves_with_resolution(ball):
    meshes = map(ball, (2, 3, 4))
    costs = [flow.beckmann(*tilted(mesh), space=mesh, tol=1e-4).cost for mesh in meshes]
    errors = np.abs(np.array(costs) / (np.pi / 8) - 1)
    assert errors[0] > 1.8 * errors[1] > 1.8**2 * errors[2]  # First order, from the cones' tips.
    assert errors[2] < 0.005


def test_spikes_are_a_great_circle_apart(ball):
    mesh = ball(4)
    source, target = spike(mesh, (1, 0.2, 0.1)), spike(mesh, (-0.3, 1, 0.5))
    angle = np.arccos(mesh.vertices[source][0] @ mesh.vertices[target][0])
    assert flow.beckmann(source, target, space=mesh).cost == pytest.approx(angle, rel=0.02)
    poles = spike(mesh, mesh.vertices[0]), spike(mesh, -mesh.vertices[0])
    assert flow.beckmann(*poles, space=mesh).cost == pytest.approx(np.pi, rel=0.02)


def test_a_fold_is_crossed_as_if_flat(sheet):
    flat = sheet(16, 32)
    x, y, _ = flat.vertices.T
    folded = Mesh(np.stack([np.minimum(x, 1), y, np.maximum(x - 1, 0)], axis=1), flat.faces)
    result = flow.beckmann(spike(folded, (0, 0, 0)), spike(folded, (1, 1, 1)), space=folded)
    assert result.cost == pytest.approx(5**0.5, rel=0.005)


@pytest.mark.parametrize("n_modes", [None, 6])
def test_the_bounds_carry_their_proofs_on_a_torus(n_modes):
    torus = trimesh.creation.torus(2, 0.7, 24, 12)
    mesh = Mesh(torus.vertices, torus.faces)
    source, target = np.random.default_rng(0).random((2, mesh.size)) ** 8
    result = flow.beckmann(source, target, space=mesh, n_modes=n_modes)
    gains = target / target.sum() - source / source.sum()
    np.testing.assert_allclose(inflow(mesh, result.flux), gains, atol=1e-10)
    assert mesh.face_areas @ np.linalg.norm(result.flux, axis=1) == pytest.approx(result.upper)
    assert result.potential @ gains == pytest.approx(result.lower)
    rises = np.abs(np.diff(result.potential[torus.edges_unique])).ravel()
    assert (rises <= torus.edges_unique_length * (1 + 1e-9)).all()


def test_more_modes_come_closer_from_above():
    torus = trimesh.creation.torus(2, 0.7, 32, 16)
    mesh = Mesh(torus.vertices, torus.faces)
    ends = spike(mesh, (2.7, 0, 0)), spike(mesh, (0, 2.7, 0))
    costs = [flow.beckmann(*ends, space=mesh, n_modes=n).cost for n in (1, 10, 100, None)]
    assert costs == sorted(costs, reverse=True)
    assert costs[2] < 1.1 * costs[3]


def test_later_queries_reuse_the_factorisation(ball, monkeypatch):
    mesh = ball(2)
    first = flow.beckmann(*tilted(mesh), space=mesh, tol=0.05)
    monkeypatch.setattr(cholesky, "Cholesky", None)
    back = flow.beckmann(*tilted(mesh)[::-1], space=mesh, tol=0.05)
    assert back.cost == pytest.approx(first.cost)


def test_degenerate_triangles_do_no_harm(sheet):
    flat = sheet(6, 6)
    vertices = flat.vertices.copy()
    vertices[24], vertices[30] = vertices[25], (vertices[22] + vertices[38]) / 2
    mesh = Mesh(vertices, np.concatenate([flat.faces, [[0, 1, 2], [5, 5, 6]]]))
    result = flow.beckmann(vertices[:, 0] == 0, vertices[:, 0] == 1, space=mesh)
    assert result.cost == pytest.approx(1, rel=0.005)


def test_pieces_must_balance(sheet):
    one = sheet(2, 2)
    vertices = np.concatenate([one.vertices, 2 * one.vertices + 5, [[9, 9, 9]]])
    mesh, cell = Mesh(vertices, np.concatenate([one.faces, one.faces + 9])), np.eye(19)
    both = flow.beckmann(cell[0] + cell[9], cell[2] + cell[11], space=mesh)
    assert both.cost == pytest.approx(1.5, rel=0.005)
    with pytest.raises(InputError, match="disconnected pieces"):
        flow.beckmann(cell[0], cell[9], space=mesh)
    with pytest.raises(InputError, match="vertex 18 is in no triangle"):
        flow.beckmann(cell[0] + cell[9], cell[18], space=mesh)
    distances = flow.geodesic_distances(mesh, [0, 18])
    assert np.isinf(distances[0, 9:]).all()
    assert distances[1, 18] == 0


def test_a_large_image_shifted_by_six():
    image = np.pad(np.random.default_rng(0).random((279, 279)), 10)
    result = flow.beckmann(image, np.roll(image, 6, axis=1))
    assert result.lower <= 6 + 1e-5
    assert result.cost == pytest.approx(6, rel=0.005)
    np.testing.assert_allclose(result.flux.sum(axis=(0, 1)), [0, 6], atol=1e-4)


@pytest.mark.parametrize(
    "grid",
    [Grid(40), Grid((20, 24), (1, 0.5)), Grid((20, 20), periodic=(True, False)), Grid((9, 10, 8))],
)
def test_grids_agree_with_the_exact_solver(grid):
    sides = np.array(grid.shape)
    source = blob(grid.shape, 0.15 * sides, 2)
    target = blob(grid.shape, 0.8 * sides, 1.5) + blob(grid.shape, 0.5 * sides, 3)
    result, truth = (
        flow.beckmann(source, target, space=grid),
        exact.transport(source, target, space=grid, p=1).cost,
    )
    assert result.lower <= truth * (1 + 1e-6)
    assert result.cost == pytest.approx(truth, rel=0.01)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_a_grid_gives_one_answer_in_any_units(unit):
    source, target = blob((20, 24), (5, 6), 2), blob((20, 24), (14, 15), 3)
    plain = flow.beckmann(source, target)
    scaled = flow.beckmann(source, target, space=Grid((20, 24), unit))
    assert (scaled.lower / unit, scaled.cost / unit) == pytest.approx(
        (plain.lower, plain.cost), 1e-4
    )
    np.testing.assert_allclose(scaled.flux * unit, plain.flux, atol=1e-5)


@pytest.mark.parametrize("tol", [5e-3, 2e-5])
def test_the_bounds_carry_their_proofs_on_a_grid(tol):
    grid = Grid((9, 14), (2, 0.5))
    source, target = np.random.default_rng(0).random((2, *grid.shape)) ** 4
    result = flow.beckmann(source, target, space=grid, tol=tol)
    points, heights = grid.points, result.potential.ravel()
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    assert (heights[:, None] - heights <= apart * (1 + 1e-6)).all()
    assert heights @ result.gains.ravel() == pytest.approx(result.lower)
    np.testing.assert_allclose(
        result.flux.sum(axis=(0, 1)), result.gains.ravel() @ points, atol=1e-6
    )
    assert result.lower >= (1 - tol) * result.cost


def test_rough_masses_reach_a_tight_gap():
    rng = np.random.default_rng(0)
    for _ in range(12):
        source, target = np.exp(3 * rng.normal(size=(2, *rng.integers(5, 40, 2))))
        assert flow.beckmann(source, target, tol=2e-4).convergence.iterations < 5000


def test_lines_lead_from_the_source_to_the_target(sheet):
    source, target = blob((25, 49), (12, 10), 2), blob((25, 49), (12, 36), 3)
    on_mesh = flow.beckmann(source.ravel(), target.ravel(), space=sheet(24, 48)).lines()
    for lines in (flow.beckmann(source, target).lines(), [24 * x[:, 1::-1] for x in on_mesh]):
        starts, ends = (np.array([line[index] for line in lines]) for index in (0, -1))
        np.testing.assert_allclose([starts.mean(0), ends.mean(0)], [(12, 10), (12, 36)], atol=1.2)
        np.testing.assert_allclose(ends.std(axis=0), 3, rtol=0.25)


def test_equal_inputs_cost_nothing(ball):
    mesh = ball(1)
    result = flow.beckmann(mesh.areas, 3 * mesh.areas, space=mesh)
    assert (result.cost, result.lines(), result.flux.any()) == (0, [], False)


def test_a_cap_gives_an_error_with_true_bounds(ball):
    mesh = ball(3)
    with pytest.raises(ConvergenceError, match="max_iter") as caught:
        flow.beckmann(*tilted(mesh), space=mesh, max_iter=3)
    assert caught.value.result.lower < np.pi / 8 < caught.value.result.upper


@pytest.mark.parametrize("solver", ["beckmann", "back_and_forth", "benamou_brenier"])
@pytest.mark.parametrize(
    ("source", "target", "space", "message"),
    [
        ([0, 0], [1, 1], None, "source is all zero"),
        ([1, 1], [1, -1], None, "target holds a negative"),
        ([1, 1], [1, 1, 1], None, "one shape"),
        ([1, 1], [1, 1], Cloud([0, 1]), "not a Cloud"),
    ],
)
def test_bad_input_is_named(solver, source, target, space, message):
    with pytest.raises(InputError, match=message):
        getattr(flow, solver)(source, target, space=space)


@pytest.mark.parametrize("name", ["plate_holes.stl", "woody.obj", "beetle.obj", "rocker-arm.obj"])
def test_real_meshes_lie_between_the_chord_and_the_edge_path(data, name):
    from scipy.sparse import coo_array, csgraph

    mesh = io.read_mesh(data / "meshes" / name)
    edges = np.unique(np.stack([mesh.faces, np.roll(mesh.faces, 1, 1)], -1).reshape(-1, 2), axis=0)
    lengths = np.linalg.norm(np.diff(mesh.vertices[edges], axis=1)[:, 0], axis=1)
    start = mesh.faces[0, 0]
    graph = coo_array((lengths, edges.T), shape=(mesh.size, mesh.size))
    paths = csgraph.dijkstra(graph, directed=False, indices=start)
    end = np.where(np.isfinite(paths), paths, 0).argmax()
    result = flow.beckmann(*(spike(mesh, mesh.vertices[i]) for i in (start, end)), space=mesh)
    assert np.linalg.norm(mesh.vertices[start] - mesh.vertices[end]) <= result.cost * (1 + 1e-6)
    assert result.lower <= paths[end]
