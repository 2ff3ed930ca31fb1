import numpy as np
from scipy.optimize import minimize, rosen, rosen_der

from remblai._numerics.lbfgs import Lbfgs

STARTS = np.random.default_rng(0).uniform(0, 2, (4, 6))


def descend(function, gradient, starts, n_evaluations, **options):
    search = Lbfgs(starts)
    for _ in range(n_evaluations):
        values, slopes = (np.array([f(x) for x in search.trial]) for f in (function, gradient))
        search.tell(values, slopes, **options)
    return search.point


def test_rosenbrock_takes_no_more_than_twice_the_evaluations_of_scipy():
    theirs = [minimize(rosen, x, jac=rosen_der, method="L-BFGS-B", tol=1e-14) for x in STARTS]
    ours = descend(rosen, rosen_der, STARTS, 2 * max(run.nfev for run in theirs))
    np.testing.assert_allclose(ours, [run.x for run in theirs], atol=1e-5)


def test_a_row_does_not_depend_on_the_others():
    together, alone = (descend(rosen, rosen_der, starts, 8) for starts in (STARTS, STARTS[:1]))
    np.testing.assert_allclose(together[:1], alone, rtol=1e-12)


def test_an_exact_preconditioner_solves_a_stiff_quadratic_at_once():
    stiffness = np.logspace(0, 10, 6)
    bowl = (lambda x: stiffness @ x**2 / 2), (lambda x: stiffness * x)
    assert abs(descend(*bowl, STARTS / 2, 2, inverse_curvature=1 / stiffness)).max() < 1e-12


def test_it_backs_away_from_where_the_function_is_undefined():
    def barrier(x):
        return (20 * x - np.log(x)).sum() if (x > 0).all() else np.nan

    np.testing.assert_allclose(descend(barrier, lambda x: 20 - 1 / x, STARTS, 200), 0.05, atol=1e-6)
