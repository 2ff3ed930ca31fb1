import numpy as np

from remblai import Cloud, apps, plot


def test_the_source_is_drawn_apart_and_then_on_the_target():
    target = np.random.default_rng(0).random((50, 2))
    source = Cloud(target + 5)
    before, after = plot.alignment(apps.registration.align(source, target), source, target).axes
    for axes, offset in ((before, 5), (after, 0)):
        fixed, moving = (line.get_xydata() for line in axes.lines)
        np.testing.assert_allclose(moving - fixed, offset, atol=1e-9)
    assert "overlap 100%" in after.get_title()
