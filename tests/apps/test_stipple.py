import numpy as np
import pytest

from remblai import InputError
from remblai.apps.stipple import dots

BANDS = np.repeat([[1.0, 0.9, 0.7]], 30, axis=0).repeat(30, axis=1)


def test_dots_and_their_drawing_keep_the_tones():
    drawing = dots(BANDS, 400)
    assert drawing.capacity_error <= 1e-6
    counts = np.histogram(drawing.points[:, 1], [-0.5, 29.5, 59.5, 89.5])[0]
    np.testing.assert_allclose(counts, [0, 100, 300], atol=10)
    assert counts[0] == 0
    tones = drawing.render(900).reshape(300, 3, 300).mean(axis=(0, 2))
    np.testing.assert_allclose(tones, [1, 0.9, 0.7], atol=0.015)


def test_light_dots_are_the_dark_dots_of_the_negative():
    image = (BANDS * 255).astype(np.uint8)
    dark, light = dots(image, 50), dots(255 - image, 50, light=True)
    assert light.radius == pytest.approx(dark.radius)
    assert light.render().mean() == pytest.approx(1 - dark.render().mean(), abs=0.005)


def test_transparent_pixels_get_no_dots():
    image = np.zeros((10, 20, 4), np.uint16)
    image[:, 10:, 3] = 65535
    assert dots(image, 30).points[:, 1].min() > 9.5


def test_a_large_picture_is_binned_without_moving_its_ink():
    image = np.ones((1501, 1703), np.float32)
    image[1000:1401, 301:700] = 0
    drawing = dots(image, 1)
    np.testing.assert_allclose(drawing.points.mean(axis=0), [1200, 500], atol=0.5)
    assert np.pi * drawing.radius**2 == pytest.approx(401 * 399)


@pytest.mark.parametrize(
    ("image", "message"),
    [(np.ones((4, 4, 3)), "all white"), (255 * BANDS, "white is 1"), (np.ones(5), "shaped")],
)
def test_bad_images_are_named(image, message):
    with pytest.raises(InputError, match=message):
        dots(image, 10)


def test_no_dot_lies_on_blank_paper():
    page = np.ones((30, 60))
    page[3:27, 2::9] = 0
    page[::4] = 1
    points = dots(page, 100).points
    distances = np.abs(points[:, None] - np.argwhere(page == 0)).max(axis=2)
    assert distances.min(axis=1).max() <= 0.5 + 1e-9
