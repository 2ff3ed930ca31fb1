import numpy as np
import pytest

from remblai import plot
from remblai.apps import fluid, stipple
from remblai.semidiscrete import transport


@pytest.mark.parametrize(("share", "time"), [(1, 0), (0.5, 0), (1, 0.5)])
def test_drawn_cells_have_their_areas(share, time):
    result = transport(None, np.random.default_rng(0).random((20, 2)), share=share)
    paths = plot.diagram(result, time).axes[0].collections[0].get_paths()
    areas = [
        abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in (p.vertices.T for p in paths)
    ]
    np.testing.assert_allclose(areas, share * (1 - time) ** 2 / 20, rtol=0.01)


def test_a_volume_shows_its_middle_section():
    result = transport(None, [[0.2, 0.5, 0.5], [0.9, 0.5, 0.5]])
    section = plot.diagram(result).axes[0].images[0].get_array()
    assert np.mean(section == section[0, 0]) == 0.5


def test_stipples_and_fluids_are_drawn():
    drawing = stipple.dots(np.eye(4), 20)
    np.testing.assert_array_equal(
        plot.stipple(drawing).axes[0].images[0].get_array(), drawing.render()
    )
    motion = fluid.simulate(fluid.vortex(30, 3), 0.5, n_frames=3)
    kinetic, rest, total = (line.get_ydata() for line in plot.fluid(motion).axes[-1].lines)
    np.testing.assert_allclose(
        [kinetic + rest, motion.energies - motion.energies[0]], [total] * 2, atol=1e-12
    )
