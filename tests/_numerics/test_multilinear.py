import numpy as np
import pytest
from scipy import ndimage

from remblai._numerics.multilinear import lookup, splat


@pytest.mark.parametrize("shape", [(7,), (5, 6), (4, 1, 6)])
@pytest.mark.parametrize("wraps", [False, True])
def test_lookup_is_scipys_interpolation_and_splat_its_adjoint(shape, wraps):
    rng, periodic = np.random.default_rng(0), [wraps] * len(shape)
    table, cells = rng.random((*shape, 1)), rng.uniform(-3, 9, (len(shape), 50))
    mode = "grid-wrap" if wraps else "nearest"
    expected = ndimage.map_coordinates(table[..., 0], cells, order=1, mode=mode)
    np.testing.assert_allclose(lookup(table, cells, periodic)[:, 0], expected, atol=1e-5)
    values = rng.random((50, 1))
    assert (splat(values, cells, shape, periodic) * table).sum() == pytest.approx(
        expected @ values[:, 0]
    )


@pytest.mark.parametrize("place", [4.0, 4.3, 4.5])
def test_the_spline_keeps_its_centre_and_width(place):
    shares = splat(np.ones((1, 1)), np.array([[place]]), [9], [False], smooth=True)[:, 0]
    moments = [shares @ (np.arange(9) - place) ** power for power in range(3)]
    np.testing.assert_allclose(moments, [1, 0, 0.25], atol=1e-12)
