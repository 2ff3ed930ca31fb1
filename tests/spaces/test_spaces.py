import numpy as np
import pytest
from scipy import sparse

from remblai import Cloud, Convergence, CostMatrix, Grid, InputError, Mesh, Sphere, Transport
from remblai.results import SparsePlan
from remblai.spaces.resolve import ends


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Cloud([[0, np.nan]]), "points holds NaN"),
        (lambda: Cloud([[0, 1]], [1, 2]), "one for each"),
        (lambda: Sphere([[0, 0, 0]]), "zero vector"),
        (lambda: Mesh(np.eye(3), [[1, 2, 3]]), "from 0 to 2"),
        (lambda: Mesh(np.eye(3), [[0, 0, 1]]), "no area"),
        (lambda: CostMatrix([[np.nan]]), "NaN"),
        (lambda: ends(Cloud([[0, 1, 2]]), np.ones((4, 3)), None), "wrap points in Cloud"),
        (lambda: ends([1, 1], [1], CostMatrix(np.ones((2, 2)))), "costs has shape"),
    ],
)
def test_a_bad_space_is_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_mesh_knows_its_area_and_its_pieces():
    square = np.array([[0, 0], [2, 0], [2, 2], [0, 2]])
    mesh = Mesh(np.r_[square, square + 5], [[0, 1, 2], [0, 2, 3], [4, 5, 6]])
    assert mesh.areas.sum() == pytest.approx(6)
    assert mesh.components.tolist() == [0, 0, 0, 0, 1, 1, 1, 2]


def test_stored_zeros_of_a_sparse_cost_stay_allowed():
    assert CostMatrix(sparse.coo_array(([0, 4], ([0, 1], [0, 1])))).costs.nnz == 2


def test_the_map_averages_the_short_way_round_and_leaves_empty_cells():
    circle = Grid(8, periodic=True)
    plan = SparsePlan(np.array([2, 2]), np.array([7, 1]), np.array([0.5, 0.5]), (8, 8))
    potentials = np.zeros(8), np.zeros(8)
    result = Transport(5.0, plan, potentials, Convergence(True, 0, 0.0), spaces=(circle, circle))
    np.testing.assert_allclose(result.map[:, 0], [0, 1, 0, 3, 4, 5, 6, 7], atol=1e-12)


def test_a_face_that_names_a_vertex_twice_joins_nothing():
    mesh = Mesh([[0, 0], [1, 0], [0, 1], [2, 0], [5, 5]], [[0, 1, 2], [0, 3, 1], [2, 4, 4]])
    assert mesh.faces.tolist() == [[0, 1, 2], [0, 3, 1]]
    assert mesh.components.tolist() == [0, 0, 0, 0, 1]


def test_tensors_of_whole_numbers_round_neither_masses_nor_points():
    torch = pytest.importorskip("torch")
    assert Cloud(torch.tensor([[0, 0], [3, 4]])).masses.tolist() == [0.5, 0.5]
    assert Cloud([0.25, 0.5], torch.tensor([1, 3])).points.tolist() == [[0.25], [0.5]]
