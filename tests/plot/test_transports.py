import numpy as np
import pytest

from remblai import (
    Cloud,
    CostMatrix,
    Gaussian,
    InputError,
    Mesh,
    Sphere,
    entropic,
    exact,
    gaussian,
    plot,
)
from remblai.plot import transports


def square(row, column):
    image = np.zeros((20, 30))
    image[row : row + 4, column : column + 4] = 1
    return image


@pytest.mark.parametrize("most_dense", [0, 10**6])
@pytest.mark.parametrize("solve", [exact.transport, entropic.transport])
def test_arrows_on_an_image_show_the_shift(solve, most_dense, monkeypatch):
    monkeypatch.setattr(transports, "_MOST_DENSE", most_dense)
    source, target = plot.transport(solve(square(2, 4), square(10, 20))).axes
    (arrows,) = source.collections
    np.testing.assert_allclose([arrows.U.mean(), arrows.V.mean()], [16, 8], atol=0.01)
    assert target.images[0].get_array()[10:14, 20:24].sum() == pytest.approx(1, abs=0.01)


def test_a_large_blurred_plan_shows_the_target_itself(monkeypatch):
    monkeypatch.setattr(transports, "_MOST_DENSE", 0)
    source, target = np.random.default_rng(0).random((2, 12, 16))
    drawn = plot.transport(entropic.transport(source, target, blur=2)).axes[1].images[0]
    np.testing.assert_allclose(drawn.get_array(), target / target.sum(), atol=1e-5)
    figure = plot.transport(entropic.transport(Cloud(source[:, :2]), Cloud(target[:, :2]), blur=1))
    np.testing.assert_allclose(figure.axes[0].collections[2].get_offsets(), target[:, :2])


def test_points_are_joined_to_their_partners():
    result = exact.transport(Cloud([[0, 0], [0, 5]]), Cloud([[1, 5], [1, 0]]))
    segments = plot.transport(result).axes[0].collections[0].get_segments()
    assert sorted(s.tolist() for s in segments) == [[[0, 0], [1, 0]], [[0, 5], [1, 5]]]


def test_directions_are_drawn_by_longitude_and_latitude():
    result = exact.transport([1, 0], [0, 1], space=Sphere([[0, 1, 0], [1, 0, 1]]))
    (segment,) = plot.transport(result).axes[0].collections[0].get_segments()
    np.testing.assert_allclose(segment, [[90, 0], [0, 45]])


@pytest.mark.parametrize("space", [None, CostMatrix(np.ones((3, 3)))])
def test_a_plan_without_a_plane_is_a_matrix(space):
    figure = plot.transport(exact.transport([1, 0, 0], [0, 0, 1], space=space))
    (panel,) = (axes for axes in figure.axes if axes.get_label() == "plan")
    assert panel.collections[0].get_offsets().tolist() == [[2, 0]]


def test_a_plan_alone_is_a_matrix_of_indices():
    plan = exact.transport(Cloud([[0, 0], [0, 5]]), Cloud([[1, 5], [1, 0]])).plan
    (panel,) = (axes for axes in plot.transport(plan).axes if axes.get_label() == "plan")
    assert sorted(panel.collections[0].get_offsets().tolist()) == [[0, 1], [1, 0]]


def test_a_partial_plan_shows_its_mass_and_what_stays_behind():
    figure = plot.transport(exact.partial(Cloud([[0, 0], [9, 9]]), Cloud([[1, 0], [-9, 9]]), 0.5))
    grey = [
        line.get_xydata().tolist() for line in figure.axes[0].lines if line.get_color() == "0.7"
    ]
    assert grey == [[[9, 9]], [[-9, 9]]]
    assert figure.get_suptitle() == "cost 0.5, for a mass of 0.5"


def test_dots_have_the_areas_of_their_masses():
    result = exact.transport(Cloud([[0, 0], [0, 5]], [1, 3]), Cloud([[1, 5]]))
    small, large = plot.transport(result).axes[0].collections[1].get_sizes()
    assert large / small == pytest.approx(3)


def test_a_mesh_is_darkest_where_each_end_has_its_mass():
    mesh = Mesh([[0, 0], [1, 0], [0, 1], [1, 1]], [[0, 1, 2], [1, 3, 2]])
    figure = plot.transport(entropic.transport([9, 1, 1, 1], [1, 1, 1, 9], space=mesh, blur=1))
    for axes, corner in zip(figure.axes, ([0, 0], [1, 1]), strict=True):
        (faces,) = axes.collections
        darkest = faces.get_paths()[faces.get_facecolors().sum(axis=1).argmin()]
        assert corner in darkest.vertices.tolist()


def test_gaussians_grow_evenly_on_the_way():
    result = gaussian.transport(Gaussian([0, 0], 1), Gaussian([6, 0], 16))
    halfway = plot.transport(result).axes[0].lines[3].get_xydata()
    np.testing.assert_allclose(np.hypot(*(halfway - [3, 0]).T), 2.5)


def test_other_results_are_refused():
    with pytest.raises(InputError, match="must be a Transport"):
        plot.transport(3.0)
