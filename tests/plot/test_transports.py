import numpy as np
import pytest

from remblai import Cloud, CostMatrix, InputError, Sphere, entropic, exact, plot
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
    np.testing.assert_allclose(figure.axes[0].lines[1].get_xydata(), target[:, :2])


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


def test_other_results_are_refused():
    with pytest.raises(InputError, match="must be a Transport"):
        plot.transport(3.0)
