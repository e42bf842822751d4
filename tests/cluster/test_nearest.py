import numpy as np
import pytest
from scipy.spatial import KDTree

from xpcv.cluster._nearest import nearest


@pytest.mark.parametrize(("size", "k"), [(3, 1), (3, 4), (40, 2)])
def test_nearest_agrees_with_a_tree_far_from_the_origin(xp, size, k):
    queries, references = (1000 + np.random.default_rng(0).random((2, 150, size))).astype(np.float32)
    distances, indices = KDTree(references).query(queries, range(1, k + 1))
    got = xp.run(nearest, queries, references, k)
    np.testing.assert_array_equal(got[0], indices)
    np.testing.assert_allclose(got[1], distances**2, rtol=1e-5)


@pytest.mark.only("numpy")
def test_many_rows_that_vary_along_few_axes_find_their_true_neighbors():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2, 700, 4)) @ rng.normal(size=(4, 32)) + rng.normal(0, 0.05, (2, 700, 32))
    distances = ((rows[0][:, None] - rows[1]) ** 2).sum(axis=2)
    assert np.array_equal(nearest(*rows, 2)[0], distances.argsort(axis=1)[:, :2])
