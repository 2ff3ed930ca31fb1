"""Transport as plain linear programs, and its certificate checked on all pairs."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def unit(masses):
    masses = np.ravel(masses).astype(float)
    return masses / masses.sum()


def power_costs(x, y, p=2, periods=np.inf):
    gaps = np.abs(np.asarray(x, float)[:, None] - np.asarray(y, float)[None])
    return np.linalg.norm(np.minimum(gaps, np.abs(periods - gaps)), axis=-1) ** p


def angle_costs(x, y, p=2):
    return np.arctan2(np.linalg.norm(np.cross(x[:, None], y[None]), axis=-1), x @ y.T) ** p


def marginal_sums(shape):
    """The matrix that maps a flattened plan to all its marginals."""
    cells = np.indices(shape).reshape(len(shape), -1)
    every = np.arange(cells.shape[1])
    return sparse.vstack([sparse.csr_array((np.ones(len(every)), (c, every))) for c in cells])


def least_cost(costs, *masses, share=None):
    """The optimum for any number of marginals, or for a share of two; None if infeasible."""
    sums, wanted = marginal_sums(costs.shape), np.concatenate([unit(m) for m in masses])
    allowed = np.isfinite(costs.ravel())
    bounds = np.column_stack([np.zeros(costs.size), np.where(allowed, np.inf, 0)])
    rules = {"A_eq": sums, "b_eq": wanted}
    if share is not None:
        rules = {"A_ub": sums, "b_ub": wanted, "A_eq": np.ones((1, costs.size)), "b_eq": [share]}
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    return linprog(np.where(allowed, costs.ravel(), 0), bounds=bounds, options=tight, **rules).fun


def certify(result, source, target, costs, rtol=1e-9):
    """Assert that a plan is feasible, its potentials too, and that their values meet."""
    a, b, plan = unit(source), unit(target), result.plan.to_dense()
    u, v = (np.ravel(potential) for potential in result.potentials)
    assert plan.min() >= 0
    np.testing.assert_allclose(plan.sum(axis=1), a, rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(plan.sum(axis=0), b, rtol=1e-9, atol=1e-14)

    used = plan > 0
    cost, size = plan[used] @ costs[used], plan[used] @ np.abs(costs[used])
    slack = rtol * size + 1e-12 * (a @ np.abs(u) + b @ np.abs(v))
    assert abs(result.cost - cost) <= 1e-12 * size
    assert (costs - u[:, None] - v >= -slack - 1e-12 * (np.abs(u)[:, None] + np.abs(v))).all()
    assert abs(cost - (a @ u + b @ v)) <= slack
    assert 0 <= result.gap <= slack
