import numpy as np
from numpy.testing import assert_allclose

from remblai.apps import blend


def test_each_channel_keeps_the_weighted_mean_of_its_totals():
    rng = np.random.default_rng(0)
    pictures = rng.random((3, 12, 16, 3)) * rng.uniform(0.1, 1, (3, 1, 1, 3))
    weights = rng.dirichlet(np.ones(3), 2)
    totals = blend.barycenter(pictures, weights).masses.sum(axis=(1, 2))
    assert_allclose(totals, weights @ pictures.sum(axis=(1, 2)), rtol=2e-3)


def test_a_pattern_of_colours_travels_with_its_shape():
    def flag(column):
        picture = np.zeros((16, 40, 3))
        picture[4:8, column : column + 8, 0] = picture[8:12, column : column + 8, 2] = 1
        return picture

    middle = blend.barycenter([flag(4), flag(28)]).masses
    assert np.abs(middle - flag(16)).sum() < 0.15 * flag(16).sum()


def test_a_sequence_passes_through_each_input():
    assert_allclose(blend.sequence_weights(3, 5)[::2], np.eye(3))
    assert_allclose(blend.grid_weights(3, 2), np.eye(3)[[0, 1, 2, 2]])
