from numpy.testing import assert_allclose

from remblai import apps, datasets, io, plot


def test_a_model_alone_shows_its_atoms_upright_and_its_weights():
    cube, wavelengths, _ = io.read_psf_cube(datasets.EUCLID_PSFS)
    model = apps.psf.fit(cube[::7], wavelengths[::7], max_iter=1)
    panels = {axes.get_title() or axes.get_ylabel(): axes for axes in plot.psf(model).axes}
    assert_allclose(panels["atom 1"].images[0].get_array(), model.atoms[1].clip(0))
    assert not panels["atom 1"].yaxis_inverted()
    assert_allclose(panels["weight"].lines[0].get_ydata(), model.weights[:, 0])
