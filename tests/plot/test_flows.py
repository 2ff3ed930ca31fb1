import io

import numpy as np
import pytest
import trimesh

from oracles.blobs import blob
from remblai import InputError, Mesh, flow, plot


def drawn(figure):
    figure.savefig(io.BytesIO(), format="raw", dpi=20)
    return figure


@pytest.mark.parametrize("shape", [(20,), (12, 16), (9, 10, 8)])
def test_paths_and_fluxes_are_drawn_on_every_grid(shape):
    ends = blob(shape, 2, 1.5), blob(shape, 6, 1.5)
    figure = drawn(plot.frames(flow.benamou_brenier(*ends, n_frames=5, tol=1e-2)))
    assert [axes.get_title()[4:] for axes in figure.axes] == [
        "0.00",
        "0.25",
        "0.50",
        "0.75",
        "1.00",
    ]
    result = flow.beckmann(*ends, tol=0.05)
    assert f"{result.cost:.4g}" in drawn(plot.flux(result)).get_suptitle()


def test_a_surface_shows_its_triangles_and_lines_from_two_sides():
    ball = trimesh.creation.icosphere(1)
    result = flow.beckmann(*np.eye(42)[:2], space=Mesh(ball.vertices, ball.faces))
    n_pieces = sum(len(line) - 1 for line in result.lines(5))
    figure = drawn(plot.flux(result, n_lines=5))
    assert [len(side.get_paths()) for side in figure.axes[0].collections] == [80 + n_pieces] * 2


def test_the_net_lands_on_the_target():
    ends = blob((32, 40), (12, 10), 2), blob((32, 40), (18, 28), 2)
    net = drawn(plot.monge_map(flow.back_and_forth(*ends), *ends)).axes[1].collections[0]
    points = np.concatenate([path.vertices for path in net.get_paths()])
    np.testing.assert_allclose(np.nanmean(points, axis=0), (28, 18), atol=0.1)


def test_the_net_is_cut_where_the_map_tears():
    source, target = np.zeros((2, 32, 32))
    source[8:24, 12:20] = target[8:24, 2:6] = target[8:24, 26:30] = 1
    net = plot.monge_map(flow.back_and_forth(source, target), source, target).axes[1].collections[0]
    middles = np.mean(net.get_segments(), axis=1)
    assert len(middles) > 100
    assert np.abs(middles[:, 0] - 15.5).min() > 9


def test_the_map_of_a_volume_is_drawn_as_arrows():
    ends = blob((16, 20, 10), (5, 5, 4.5), 1.2), blob((16, 20, 10), (9, 13, 4.5), 1.2)
    (arrows,) = drawn(plot.monge_map(flow.back_and_forth(*ends), *ends)).axes[0].collections
    np.testing.assert_allclose([arrows.U.mean(), arrows.V.mean()], [8, 4], atol=0.1)


def test_each_plot_refuses_the_result_of_another():
    with pytest.raises(InputError, match="must be a Flux, not MongeMap"):
        plot.flux(flow.back_and_forth([1, 2, 1], [2, 1, 1]))
