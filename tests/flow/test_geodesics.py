import numpy as np
import pytest
from scipy.spatial import Delaunay

from remblai import InputError, Mesh, flow


def test_on_the_sphere_they_are_angles(ball):
    mesh = ball(4)
    angles = np.arccos(np.clip(mesh.vertices @ mesh.vertices[100], -1, 1))
    errors = np.abs(flow.geodesic_distances(mesh, 100) - angles)
    assert errors.max() < mesh.edge_length
    assert errors.mean() < mesh.edge_length / 10


@pytest.mark.parametrize("stretch", [1, 10])
@pytest.mark.parametrize("seed", range(3))
def test_on_a_flat_sheet_of_poor_triangles_they_are_straight_lines(seed, stretch):
    points = np.random.default_rng(seed).random((400, 2))
    mesh = Mesh(points * [stretch, 1], Delaunay(points).simplices)
    expected = np.linalg.norm(mesh.vertices[:3, None] - mesh.vertices, axis=2)
    np.testing.assert_allclose(flow.geodesic_distances(mesh, [0, 1, 2]), expected, rtol=1e-3)


def test_a_fold_changes_no_distance(sheet):
    flat = sheet(10, 20)
    x, y, _ = flat.vertices.T
    folded = Mesh(np.column_stack([np.minimum(x, 1), y, np.maximum(x - 1, 0)]), flat.faces)
    np.testing.assert_allclose(flow.geodesic_distances(folded, 20), np.hypot(x - 2, y), rtol=1e-4)


@pytest.mark.parametrize("n", [20, 80])
def test_paths_bend_round_a_corner(sheet, n):
    whole = sheet(n, n)
    kept = (whole.vertices[whole.faces].mean(axis=1)[:, :2] < 0.5).any(axis=1)
    start, end = n // 2 * (n + 1) + n, n * (n + 1)  # At (1, 0.5) and (0, 1).
    found = flow.geodesic_distances(Mesh(whole.vertices, whole.faces[kept]), start)[end]
    assert found == pytest.approx(0.5 + 0.5**0.5, abs=1 / n)


def test_triangles_without_area_still_join_their_vertices():
    points = [[0, 0], [1, 0], [0, 1], [1, 0], [2, 0], [2, 1]]
    mesh = Mesh(points, [[0, 1, 2], [1, 3, 4], [3, 4, 5]])
    np.testing.assert_allclose(flow.geodesic_distances(mesh, 0), [0, 1, 1, 1, 2, 1 + 2**0.5])


def test_bad_vertices_are_named(sheet):
    with pytest.raises(InputError, match="from 0 to 3"):
        flow.geodesic_distances(sheet(1, 1), 4)
