import numpy as np
import pytest

from remblai._numerics.kd_order import kd_order


@pytest.mark.parametrize("count", [1, 2, 3, 64, 65, 1000])
@pytest.mark.parametrize("ndim", [1, 2, 7])
@pytest.mark.parametrize("levels", [1, 3, 10**9])
def test_each_aligned_run_is_split_across_its_widest_axis(count, ndim, levels):
    points = np.random.default_rng(count).integers(0, levels, (count, ndim))
    order = kd_order(points)
    assert sorted(order) == list(range(count))
    for half in 2 ** np.arange(10):
        for start in range(0, count - half, 2 * half):
            cell = points[order[start : start + 2 * half]]
            along = cell[:, np.ptp(cell, axis=0).argmax()]
            assert along[:half].max() <= along[half:].min()
