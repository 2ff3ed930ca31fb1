import numpy as np
import pytest

from remblai.flow._shrinkage import Shrinkage


@pytest.mark.parametrize(("ndim", "n_sides"), [(2, 1), (1, 2), (2, 2), (3, 2)])
def test_shortening_a_fixed_field_meets_the_conditions_of_the_proximal_map(ndim, n_sides):
    rng, count = np.random.default_rng(0), 531
    field, thresholds = rng.normal(size=(ndim, n_sides, count)), rng.uniform(0.1, 3, count)
    field[..., 0] = 0
    shrinkage = Shrinkage(field.reshape(ndim, -1), thresholds)
    taken = np.zeros_like(field)
    for _ in range(8):  # A correction that equals what was taken leaves the field as it is.
        reflection = shrinkage.reflect((taken / thresholds).reshape(ndim, -1))
        taken = (field - reflection.reshape(field.shape)) / 2
    left = field - taken
    lengths = np.linalg.norm(np.abs(left).sum(axis=1), axis=0)
    assert (np.linalg.norm(np.abs(taken).max(axis=1), axis=0) <= thresholds + 1e-12).all()
    np.testing.assert_allclose((left * taken).sum(axis=(0, 1)), thresholds * lengths, atol=1e-12)
    np.testing.assert_allclose(shrinkage.shrunk_lengths(), lengths / n_sides, atol=1e-12)
