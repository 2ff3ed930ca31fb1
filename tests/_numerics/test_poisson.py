import numpy as np
import pytest
from scipy import ndimage

from remblai._numerics.poisson import GridPoisson


@pytest.mark.parametrize("periodic", [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("shape", [(7, 10), (3, 90), (90, 3), (1, 5), (5, 1)])
def test_second_differences_undo_the_solve(shape, periodic):
    given, spacing = np.random.default_rng(0).normal(size=shape), (0.5, 2.0)
    solution = GridPoisson(given.shape, spacing, periodic).solve(given.copy())
    curvature = sum(
        ndimage.correlate1d(solution, [1, -2, 1], axis, mode="wrap" if wraps else "nearest") / h**2
        for axis, (h, wraps) in enumerate(zip(spacing, periodic, strict=True))
    )
    np.testing.assert_allclose(-curvature, given - given.mean(), atol=1e-12)
    assert abs(solution.mean()) < 1e-12
