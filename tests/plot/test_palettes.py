import numpy as np

from remblai import plot


def test_pictures_of_any_depth_are_drawn_with_white_at_one():
    grey, deep = np.full((900, 4), 51, np.uint8), np.full((3, 3, 4), 13107, np.uint16)
    figure = plot.recoloring(grey, [deep, deep], np.full((2, 2, 3), 0.2))
    assert len(figure.axes) == 8
    for top, bottom in zip(figure.axes[:4], figure.axes[4:], strict=True):
        np.testing.assert_allclose(top.images[0].get_array(), 0.2)
        np.testing.assert_allclose(bottom.collections[0].get_offsets(), 0.2)
