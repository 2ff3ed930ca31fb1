from io import BytesIO

import numpy as np
import pytest
from numpy.testing import assert_allclose

from remblai import Cloud, Gaussian, Grid, InputError, Mesh, Sphere, exact, line, plot


def test_rows_of_weights_are_frames_at_the_grids_places_on_one_scale():
    space = Grid(9, spacing=0.5, origin=10)
    found = line.barycenter(np.eye(9)[[0, 8]], np.linspace([1, 0], [0, 1], 3), space=space)
    row = plot.frames(found, space=space).axes
    curves = [axes.lines[0].get_xydata() for axes in row]
    assert [curve[curve[:, 1].argmax(), 0] for curve in curves] == [10, 12, 14]
    assert len({axes.get_ylim() for axes in row}) == 1


def test_a_free_barycenter_is_drawn_at_its_points_within_shared_limits():
    ends = [Cloud([[0, 0], [0, 2]]), Cloud([[8, 0], [8, 2]])]
    row = plot.measures(ends[0], exact.barycenter(ends), ends[1]).axes
    assert sorted(row[1].collections[0].get_offsets().tolist()) == [[4, 0], [4, 2]]
    assert len({axes.axis() for axes in row}) == 1


def test_each_measure_is_scaled_to_its_peak_and_has_the_grids_aspect():
    image = np.arange(12.0).reshape(3, 4)
    row = plot.measures(image, 100 * image.ravel(), space=Grid((3, 4), spacing=(2, 1))).axes
    assert_allclose([axes.images[0].get_array() for axes in row], [image / 11] * 2)
    assert row[0].get_aspect() == 2


def test_an_even_density_on_uneven_triangles_has_one_colour():
    mesh = Mesh([[0, 0], [1, 0], [0, 1], [5, 5]], [[0, 1, 2], [1, 3, 2]])
    (faces,) = plot.measures(mesh.areas, space=mesh).axes[0].collections
    assert_allclose(*faces.get_facecolors())


def test_a_sphere_is_a_map():
    figure = plot.measures([1, 2], space=Sphere([[0, 1, 0], [1, 0, 1]]))
    assert_allclose(figure.axes[0].collections[0].get_offsets(), [[90, 0], [0, 45]])


def test_a_gaussian_on_the_line_is_its_density():
    x, density = plot.measures(Gaussian(3, 4)).axes[0].lines[0].get_data()
    assert_allclose([np.trapezoid(density * x**k, x) for k in range(3)], [1, 3, 13], rtol=1e-3)


def test_degenerate_measures_and_odd_titles_are_drawn():
    items = np.zeros((2, 2)), [1], Cloud([[1, 1]]), Gaussian(0, 0), Gaussian([0, 0], 0)
    figure = plot.measures(*items, titles=["$\\oops$"], n_columns=2)
    figure.savefig(BytesIO(), format="raw", dpi=20)
    assert [axes.get_title() for axes in figure.axes] == ["$\\oops$", "", "", "", ""]


def test_frames_need_their_times():
    with pytest.raises(InputError, match="each time"):
        plot.frames(np.ones((3, 4, 4, 3)), times=[0, 1])


def test_a_stack_too_long_to_see_is_refused():
    with pytest.raises(InputError, match="from 1 to 144"):
        plot.measures(*np.ones((145, 2)))
