import numpy as np
import pytest
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from remblai._numerics.laplacians import Graph
from remblai._numerics.multigrid import solve


def nearby_graph(count, radius, decades):
    rng = np.random.default_rng(0)
    pairs = KDTree(rng.random((count, 2))).query_pairs(
        radius / np.sqrt(count), output_type="ndarray"
    )
    tails, heads = pairs[np.argsort(pairs[:, 0])].T.astype(np.uint32, order="C")
    weights = 10 ** (decades * (rng.random(len(tails)) < 0.02)) * rng.uniform(0.1, 1, len(tails))
    return Graph(tails, heads, weights, np.full(count, 1e-4))


@pytest.mark.parametrize("count", [30, 5000])
@pytest.mark.parametrize(
    ("radius", "decades"), [(1.6, 0), (1.6, 6), (0.7, 0)], ids=["even", "stiff", "scattered"]
)
def test_it_agrees_with_a_direct_solver(count, radius, decades):
    graph, rhs = nearby_graph(count, radius, decades), np.random.default_rng(1).normal(size=count)
    links = coo_array((graph.weights, (graph.tails, graph.heads)), shape=(count, count))
    links = links + links.T
    expected = spsolve((diags_array(links.sum(axis=1) + graph.ground) - links).tocsc(), rhs)
    found = solve(graph, rhs, 1e-9, max_iter=200)
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
