import numpy as np
import pytest

from remblai._numerics.packed_sort import sort_rows

RNG = np.random.default_rng(0)
CASES = {
    "normal": RNG.normal(size=(3, 1000)),
    "ties and signed zeros": RNG.choice([-1.0, -0.0, 0.0, 5e-324, 2.0], (2, 500)),
    "some differ in the last bits": RNG.integers(1, 200, (2, 500)) * (1 + 1e-15 * RNG.random(500)),
    "all differ in the last bits": -1 - 2e-16 * RNG.integers(0, 900, (2, 5000)),
    "single": np.ones((1, 1)),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_numpys_stable_sort(case):
    ordered, order = sort_rows(CASES[case])
    np.testing.assert_array_equal(order, np.argsort(CASES[case], axis=1, kind="stable"))
    np.testing.assert_array_equal(ordered, np.sort(CASES[case], axis=1))
