import numpy as np

from remblai.apps import color

MEANS = np.array([[0.2, 0.2, 0.7], [0.8, 0.3, 0.2], [0.3, 0.8, 0.3]])


def patch(mean, seed):
    return np.random.default_rng(seed).normal(mean, 0.04, (30, 30, 3))


REFERENCES = [patch(mean, seed) for seed, mean in enumerate(MEANS)]


def test_a_picture_between_references_gets_its_own_weights():
    weights = [0.6, 0.1, 0.3]
    grade = color.fit(patch(weights @ MEANS, 9), REFERENCES)
    np.testing.assert_allclose(grade.weights, weights, atol=0.03)


def test_a_picture_outside_is_moved_to_the_nearest_mixture():
    mean, along = np.array([0.4, 0.12, 0.25]), MEANS[1] - MEANS[0]
    nearest = MEANS[0] + along * ((mean - MEANS[0]) @ along / (along @ along))
    result = color.transfer(patch(mean, 9), REFERENCES)
    np.testing.assert_allclose(result.mean(axis=(0, 1)), nearest, atol=0.02)
    np.testing.assert_allclose(result.std(axis=(0, 1)), 0.04, rtol=0.15)  # One lump, not two.


def test_flat_references_blend_into_a_flat_colour():
    flats = [np.full((2, 2, 3), mean) for mean in MEANS[:2]]
    result = color.transfer(patch(MEANS[:2].mean(axis=0), 9), flats)
    assert np.abs(result - MEANS[:2].mean(axis=0)).max() < 0.02
