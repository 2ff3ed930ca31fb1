"""POT's exact solver, and rows in which the rivals must agree with us."""

import numpy as np

from benchmarks.harness import Row, best_time


def compare(case, ours, rivals, repeats=5, rtol=1e-9):
    """Time calls that each return a number, such as a cost, and check that those agree."""
    seconds, value = best_time(ours, repeats=repeats, budget=2)
    times = {}
    for name, rival in rivals.items():
        times[name], other = best_time(rival, repeats=repeats, budget=1, warm_up=False)
        np.testing.assert_allclose(value, other, rtol=rtol, err_msg=f"{case}: {name}")
    return Row(case, seconds, times)


def pot(a, b, costs):
    import ot

    return ot.emd2(a.ravel() / a.sum(), b.ravel() / b.sum(), costs, numItermax=10**12)


def pot_plan(a, b, x, y):
    import ot

    return ot.emd(a.ravel() / a.sum(), b.ravel() / b.sum(), ot.dist(x, y), numItermax=10**12)
