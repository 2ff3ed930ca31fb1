import numpy as np

from remblai._numerics import slant_stack


def test_projections_keep_the_mass_and_move_the_mean_as_the_slope_says():
    image = np.random.default_rng(0).random((9, 14))
    slopes = np.array([-1.0, -0.3, 0.0, 0.77, 1.0])
    projections = slant_stack.project(image, slopes)
    rows, columns = (np.average(axis, weights=image) for axis in np.indices(image.shape))
    np.testing.assert_allclose(projections.sum(axis=1), image.sum())
    means = projections @ np.arange(23) / image.sum()
    np.testing.assert_allclose(means, columns + 4 + slopes * (rows - 4))


def test_back_projection_of_both_halves_restores_a_smooth_image():
    rows, columns = np.indices((40, 64))
    image = np.exp(-((rows - 15) ** 2 + (rows - columns + 20) ** 2) / 30)

    def half(pixels):
        slopes = slant_stack.slopes(len(pixels))
        projections = slant_stack.project(np.ascontiguousarray(pixels), slopes)
        return slant_stack.back_project(projections, slopes, pixels.shape) * 2 / len(slopes)

    np.testing.assert_allclose(half(image) + half(image.T).T, image, atol=0.01)
