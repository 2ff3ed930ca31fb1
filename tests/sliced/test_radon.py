import numpy as np
import pytest

from oracles.blobs import blob, centre_and_widths
from remblai import InputError, sliced


@pytest.mark.parametrize(
    ("shape", "centres", "widths", "weights"),
    [
        ((24, 96), [(12, 40), (12, 56)], [2, 2], [0.5, 0.5]),
        ((96, 64), [(20, 20), (70, 40)], [3, 6], [0.25, 0.75]),
        ((64, 64), [(15, 15), (45, 20), (30, 48)], [3, 4, 3.5], [0.2, 0.3, 0.5]),
    ],
)
def test_blobs_give_the_blob_of_mean_centre_and_width(shape, centres, widths, weights):
    images = [blob(shape, *pair) for pair in zip(centres, widths, strict=True)]
    masses = sliced.radon_barycenter(images, weights).masses
    centre, width = np.dot(weights, centres), np.dot(weights, widths)
    assert masses.min() >= 0
    assert masses.sum() == pytest.approx(1)
    assert np.abs(masses - blob(shape, centre, width)).sum() < 0.05
    np.testing.assert_allclose(centre_and_widths(masses)[0], centre, atol=0.05)
    np.testing.assert_allclose(centre_and_widths(masses)[1], width, rtol=0.05)


def test_an_endpoint_is_the_input_itself():
    images = np.random.default_rng(0).random((2, 9, 7), np.float32)
    masses = sliced.radon_barycenter(images, [0, 1]).masses
    np.testing.assert_allclose(masses, images[1] / images[1].sum(), rtol=1e-6)
    assert masses.dtype == np.float32


def test_unlike_shapes_report_more_clipping_than_copies():
    bar = np.zeros((48, 48))
    bar[22:26, 4:44] = 1
    copies = sliced.radon_barycenter([bar, np.roll(bar, 6, axis=0)])
    assert sliced.radon_barycenter([bar, bar.T]).clipped > copies.clipped > 0


def test_lone_pixels_meet_halfway():
    images = np.zeros((2, 9, 9))
    images[0, 0, 0] = images[1, 8, 4] = 1
    masses = sliced.radon_barycenter(images).masses
    assert np.unravel_index(masses.argmax(), masses.shape) == (4, 2)
    assert masses[3:6, 1:4].sum() > 0.95


@pytest.mark.parametrize(
    ("images", "words"),
    [
        (np.ones((2, 5)), "height, width"),
        (-np.ones((2, 5, 5)), "negative"),
        (np.ones((2, 1, 9000)), "at most"),
    ],
)
def test_bad_input_is_named(images, words):
    with pytest.raises(InputError, match=words):
        sliced.radon_barycenter(images)


@pytest.mark.parametrize("shape", [(1, 9), (9, 1)])
def test_a_single_row_or_column_is_averaged_exactly(shape):
    images = np.array([[1, 3, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 1, 3, 0]])
    masses = sliced.radon_barycenter(images.reshape(2, *shape)).masses
    np.testing.assert_allclose(masses, np.roll(images[0] / 4, 3).reshape(shape), atol=1e-12)


def test_flat_images_stay_flat():
    masses = sliced.radon_barycenter([np.ones((8, 6)), np.full((8, 6), 7)]).masses
    np.testing.assert_allclose(masses, 1 / 48)
