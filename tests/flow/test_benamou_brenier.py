import numpy as np
import pytest

from oracles.blobs import blob, centre_and_widths
from remblai import ConvergenceError, Grid, InputError, exact, flow


def test_gaussians_move_and_widen_linearly():
    source, target = blob((64, 64), (20, 20), 3), blob((64, 64), (38, 36), 5)
    path = flow.benamou_brenier(source, target)
    assert path.energy == pytest.approx(18**2 + 16**2 + 2 * 2**2, rel=0.002)
    assert path.frames.min() >= 0
    np.testing.assert_allclose(path.frames[[0, -1]], [source, target], rtol=1e-12)
    np.testing.assert_allclose(path.frames.sum(axis=(1, 2)), 1)
    assert np.abs(path.frames[16] - blob((64, 64), (29, 28), 4)).sum() < 0.06
    np.testing.assert_allclose(path.velocity[16, 33, 28], (18 + 2, 16), rtol=0.03)
    energies = (path.frames * (path.velocity**2).sum(axis=-1)).sum(axis=(1, 2))
    np.testing.assert_allclose(energies[1:-1], path.energy, rtol=0.02)


def test_shapes_cross_a_vacuum():
    rows, columns = np.indices((64, 64))
    disc = np.hypot(rows - 18, columns - 20) < 11
    cross = (
        (np.abs(rows - 44) < 15)
        & (np.abs(columns - 42) < 15)
        & (np.abs((rows - 44) * (columns - 42)) < 40)
    )
    path = flow.benamou_brenier(disc, cross)
    assert path.energy == pytest.approx(exact.transport(disc, cross).cost, rel=0.01)
    assert not path.velocity[path.frames == 0].any()


def test_a_volume_with_unequal_spacings():
    grid = Grid((16, 15, 16), spacing=(2, 1, 0.5))
    ends = (blob(grid.shape, centre, 1.7).astype(np.float32) for centre in ((6, 7, 5), (9, 7, 10)))
    path = flow.benamou_brenier(*ends, space=grid, n_frames=9)
    assert path.energy == pytest.approx(6**2 + 2.5**2, rel=0.01)
    assert (path.frames.dtype, path.velocity.shape) == (np.float32, (9, 16, 15, 16, 3))
    np.testing.assert_allclose(centre_and_widths(path.frames[4])[0], (7.5, 7, 7.5), atol=0.05)


def test_a_ring_is_crossed_the_short_way():
    path = flow.benamou_brenier(
        blob((64,), 9, 2.5), blob((64,), 55, 2.5), space=Grid(64, periodic=True)
    )
    assert (path.distance, path.energy**0.5) == pytest.approx((18, 18), rel=0.005)
    assert path.frames[16].argmax() == 0


@pytest.mark.parametrize("shift", [0, 1e-5, 0.05, 300])
def test_any_size_of_shift(shift):
    path = flow.benamou_brenier(blob((700,), 200, 20), blob((700,), 200 + shift, 20))
    assert path.distance == pytest.approx(shift, rel=0.005)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("shift", [(1, 0), (3, 4), (0, 20)])
def test_a_spike_costs_the_square_of_its_journey(shift, periodic):
    spike, grid = np.zeros((32, 32)), Grid((32, 32), periodic=periodic)
    spike[8, 8] = 1
    ends = spike, np.roll(spike, shift, (0, 1))
    truth = exact.transport(*ends, space=grid).cost
    assert flow.benamou_brenier(*ends, space=grid).cost == pytest.approx(truth, rel=1e-3)


def test_results_do_not_depend_on_the_threads(monkeypatch):
    source, target = np.random.default_rng(0).random((2, 64, 64)) + 0.1
    frames = []
    for count in "13":
        monkeypatch.setenv("REMBLAI_NUM_THREADS", count)
        frames.append(flow.benamou_brenier(source, target, tol=1e-3).frames)
    np.testing.assert_array_equal(*frames)


def test_limits_are_named():
    with pytest.raises(ConvergenceError, match="max_iter") as caught:
        flow.benamou_brenier(np.eye(16), np.ones((16, 16)), max_iter=2)
    assert not caught.value.result.convergence.converged
    with pytest.raises(InputError, match="lower n_frames"):
        flow.benamou_brenier(np.eye(300), np.ones((300, 300)), n_frames=1000)
