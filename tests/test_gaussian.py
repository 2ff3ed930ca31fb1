import numpy as np
import pytest
from scipy.linalg import sqrtm

from remblai import ConvergenceError, Gaussian, InputError, gaussian


def draw(rng, ndim, rank):
    factor = rng.normal(size=(ndim, rank))
    return Gaussian(rng.normal(size=ndim), factor @ factor.T)


def test_the_textbook_formulas_hold():
    rng = np.random.default_rng(0)
    source, target = draw(rng, 4, 9), draw(rng, 4, 9)
    root = sqrtm(source.covariance)
    cross = sqrtm(root @ target.covariance @ root)
    bures = np.trace(source.covariance + target.covariance - 2 * cross)
    result = gaussian.transport(source, target)
    assert result.cost == pytest.approx(np.square(source.mean - target.mean).sum() + bures, 1e-12)
    np.testing.assert_allclose(root @ result.matrix @ root, cross)
    np.testing.assert_allclose(result.map(source.mean), target.mean)


@pytest.mark.parametrize("seed", range(50))
def test_singular_covariances(seed):
    v = np.random.default_rng(seed).normal(size=5)
    result = gaussian.transport(*(Gaussian(0 * v, k * np.outer(v, v)) for k in (1, 4)))
    assert result.distance == pytest.approx(np.linalg.norm(v), rel=1e-13)
    np.testing.assert_allclose(result.map(v), 2 * v)


@pytest.mark.parametrize("ranks", [(4, 4), (4, 2), (2, 2), (1, 3), (0, 2), (2, 0), (0, 0)])
def test_the_interpolation_is_a_geodesic_and_a_barycenter(ranks):
    rng = np.random.default_rng(1)
    source, target = (draw(rng, 4, rank) for rank in ranks)
    result = gaussian.transport(source, target)
    between = result.at(0.3)
    assert gaussian.transport(source, between).distance == pytest.approx(0.3 * result.distance)
    assert gaussian.transport(between, target).distance == pytest.approx(0.7 * result.distance)
    centre = gaussian.barycenter([source, target], [0.7, 0.3])
    least = (
        0.7 * gaussian.transport(centre, source).cost
        + 0.3 * gaussian.transport(centre, target).cost
    )
    assert least == pytest.approx(0.21 * result.cost, rel=1e-8)
    if ranks[0] >= ranks[1]:
        pushed = result.matrix @ source.covariance @ result.matrix.T
        np.testing.assert_allclose(pushed, target.covariance, atol=1e-10)
    else:
        with pytest.raises(InputError, match="no map"):
            result.map(source.mean)


def test_near_and_badly_scaled_gaussians_keep_their_digits():
    near = gaussian.transport(Gaussian([0, 0], 1), Gaussian([0, 0], (1 + 1e-9) ** 2))
    assert near.distance == pytest.approx(2**0.5 * 1e-9, rel=1e-6, abs=0)
    wide = (Gaussian([0, 0], np.diag([1e12, k * 1e-12])) for k in (1, 4))
    np.testing.assert_allclose(gaussian.transport(*wide).matrix, np.diag([1, 2]))


def test_the_barycenter_is_the_fixed_point():
    rng = np.random.default_rng(2)
    measures, weights = [draw(rng, 3, rank) for rank in (5, 3, 4, 6)], [0.1, 0.2, 0.3, 0.4]
    centre = gaussian.barycenter(measures, weights)
    maps = [gaussian.transport(centre, given).matrix for given in measures]
    np.testing.assert_allclose(np.tensordot(weights, maps, 1), np.eye(3), atol=1e-9)
    ends = gaussian.barycenter(measures, [0, 1, 0, 0])
    np.testing.assert_allclose(ends.covariance, measures[1].covariance)
    with pytest.raises(ConvergenceError, match="max_iter"):
        gaussian.barycenter(measures, max_iter=1)


def test_float32_gives_float32():
    v = np.float32([0.1, 0.7, 0.3])
    measures = [Gaussian(v, np.outer(v, v)), Gaussian(v, 9 * np.outer(v, v))]
    covariance = gaussian.barycenter(measures).covariance
    assert covariance.dtype == np.float32
    np.testing.assert_allclose(covariance, 4 * np.outer(v, v), rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Gaussian([0, 0], [[1, 2], [2, 1]]), "negative eigenvalue"),
        (lambda: Gaussian(0, -1), "negative eigenvalue"),
        (lambda: Gaussian([0, 0], [[1, 0.5], [0, 1]]), "not symmetric"),
        (lambda: Gaussian([0, 0], np.eye(3)), "shape"),
        (lambda: gaussian.transport(Gaussian(0, 1), Gaussian([0, 0], 1)), "2-D"),
        (lambda: gaussian.barycenter([np.eye(2)]), "must be a Gaussian"),
    ],
)
def test_bad_input_is_refused_with_the_reason(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_barycenter_shows_its_mean_and_its_convergence():
    shown = repr(gaussian.barycenter([Gaussian([0, 1], 1), Gaussian([3, 1], 4)]))
    assert shown.startswith("GaussianBarycenter(mean=[1.5 1. ], rank=2, convergence=Convergence(")
