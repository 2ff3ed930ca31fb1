from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from remblai._numerics.cholesky import Cholesky


def random_system(size, seed):
    root = sparse.random_array((size, size), density=0.05, rng=seed)
    return root @ root.T + sparse.eye_array(size)


@pytest.mark.parametrize("shape", [(90,), (90, 1), (90, 3), (90, 4), (90, 9), (1,)])
def test_solutions_match_a_dense_solve(shape):
    matrix, given = random_system(shape[0], 0), np.random.default_rng(1).normal(size=shape)
    expected = np.linalg.solve(matrix.toarray(), given)
    np.testing.assert_allclose(Cholesky(matrix).solve(given), expected, atol=1e-12)


def test_tiny_tails_of_an_m_matrix_keep_their_digits():
    matrix = sparse.diags_array([-1.0, 4.25, -1.0], offsets=[-1, 0, 1], shape=(400, 400))
    tail = Cholesky(matrix).solve(np.eye(400)[0])[:380]
    np.testing.assert_allclose(tail, 0.25 ** np.arange(1, 381), rtol=1e-11)


def test_threads_can_share_the_factors():
    factors = Cholesky(random_system(300, 2))
    sides = np.random.default_rng(3).normal(size=(16, 300, 5))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(factors.solve, sides))
    np.testing.assert_array_equal(together, [factors.solve(side) for side in sides])


@pytest.mark.parametrize("entries", [[[1, 2], [2, 1]], [[1, 1], [1, 1]], [[0, 1], [1, 0]]])
def test_other_matrices_are_refused(entries):
    with pytest.raises(np.linalg.LinAlgError):
        Cholesky(sparse.csr_array(entries))
