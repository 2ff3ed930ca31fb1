import numpy as np
import trimesh

from remblai import Mesh
from remblai.spaces.laplacian import laplacian


def test_height_is_an_eigenfunction_on_the_sphere():
    ball = trimesh.creation.icosphere(3)
    stiffness, areas = laplacian(Mesh(ball.vertices, ball.faces))
    height = ball.vertices[:, 2]
    assert abs(height @ stiffness @ height / (areas @ height**2) - 2) < 0.01
    assert abs(areas.sum() / (4 * np.pi) - 1) < 0.01


def test_poor_triangles_and_unused_vertices_give_an_m_matrix():
    vertices = [[9, 9], [0, 0], [1, 0], [0.5, 1e-9], [0.5, -1], [2, 0], [0, 0]]
    faces = [[1, 2, 3], [2, 1, 4], [1, 2, 5], [4, 4, 2], [1, 6, 4]]
    stiffness, areas = laplacian(Mesh(vertices, faces))
    matrix = stiffness.toarray()
    assert areas.min() > 0
    assert (matrix - np.diag(matrix.diagonal())).max() <= 0
    assert not matrix[0].any()
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_allclose(matrix.sum(axis=1), 0, atol=1e-12 * matrix.max())
