from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from remblai import Cloud, Grid, InputError, io, plot


def linear_model(shape, n_atoms=2, n_data=3):
    rng = np.random.default_rng(0)
    atoms = rng.dirichlet(np.ones(np.prod(shape)), n_atoms).reshape(n_atoms, *shape)
    model = SimpleNamespace(
        components_=atoms,
        weights_=rng.dirichlet(np.ones(n_atoms), n_data),
        inverse_transform=lambda weights: np.tensordot(weights, atoms, 1),
    )
    return model, 50 * rng.random((n_data, *shape))


def panel(figure, label):
    return next(axes for axes in figure.axes if axes.get_ylabel() == label)


def test_weights_follow_wavelength_and_residuals_are_of_unit_masses():
    model, data = linear_model((4, 5))
    figure = plot.dictionary(model, data, wavelengths=[700, 500, 600], unit="nm")
    weights = panel(figure, "weight")
    assert weights.get_xlabel() == "wavelength (nm)"
    assert_allclose(
        weights.lines[0].get_xydata().T, [[500, 600, 700], model.weights_[[1, 2, 0], 0]]
    )
    residual = data[1] / data[1].sum() - model.inverse_transform(model.weights_[1])
    assert_allclose(panel(figure, "residual").images[0].get_array(), residual)


@pytest.mark.parametrize(("shape", "n_atoms", "n_data"), [((9,), 1, 1), ((3, 4, 5), 7, 8)])
def test_signals_and_volumes_are_drawn(shape, n_atoms, n_data):
    figure = plot.dictionary(*linear_model(shape, n_atoms, n_data))
    figure.savefig(BytesIO(), dpi=30)
    assert sum(axes.get_title().startswith("atom") for axes in figure.axes) == n_atoms


def test_data_from_files_bring_their_wavelengths():
    model, data = linear_model((4, 5))
    read = io.Histograms(data, Grid((4, 5)), (), wavelengths=np.r_[5:8], wavelength_unit="um")
    assert panel(plot.dictionary(model, read), "weight").get_xlabel() == "wavelength (um)"


def test_other_data_need_their_own_weights():
    model, data = linear_model((4, 5))
    with pytest.raises(InputError, match="transform"):
        plot.dictionary(model, data[:2])


def test_histograms_on_points_are_drawn_at_their_points():
    model, data = linear_model((9,))
    model.space_ = Cloud(np.random.default_rng(0).random((9, 3)) * [1, 0.01, 1])
    drawn = panel(plot.dictionary(model, data), "data").collections[0]
    assert_allclose(drawn.get_offsets(), model.space_.points[np.argsort(data[0])][:, ::2])


def test_coordinates_title_the_atoms_and_leave_gaps_blank():
    model, _ = linear_model((4, 5))
    whole = model.inverse_transform([0.25, 0.75])
    result = SimpleNamespace(weights=[0.25, 0.75], reconstruction=whole)
    target = np.ma.masked_array(7 * whole, np.eye(4, 5))
    figure = plot.coordinates(result, target, model.components_)
    images = {axes.get_title(): image.get_array() for axes in figure.axes for image in axes.images}
    assert_allclose(images["atom 1: 0.750"], model.components_[1])
    assert (images["residual"].mask == target.mask).all()
    assert abs(images["residual"]).max() < 1e-12


@pytest.mark.parametrize(("shape", "n_atoms"), [((30,), 5), ((40, 40), 2), ((6, 90), 30)])
def test_no_label_runs_off_the_page(shape, n_atoms):
    figure = plot.dictionary(*linear_model(shape, n_atoms, 8))
    figure.draw_without_rendering()
    assert all(figure.bbox_inches.contains(*c) for c in figure.get_tightbbox().corners())
