import numpy as np
from scipy.spatial import KDTree

from xpcv.geometry._kdtree import as_searchable, build_tree, find_neighbors


def test_neighbours_are_those_of_scipy_even_among_repeats(xp):
    rng = np.random.default_rng(0)
    points, queries = (
        np.vstack([rng.uniform(-1, 1, (700, 3)) * (1, 1, 0.1), np.zeros((300, 3))]),
        rng.normal(size=(100, 3)),
    )
    rows = xp.run(
        lambda p, q: find_neighbors(as_searchable(q), build_tree(as_searchable(p)), 10, 1e17), points, queries
    )
    distances = np.linalg.norm(points[rows] - queries[:, None], axis=2)
    np.testing.assert_allclose(distances, KDTree(points).query(queries, 10)[0], atol=1e-6)
