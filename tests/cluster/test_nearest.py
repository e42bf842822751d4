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
