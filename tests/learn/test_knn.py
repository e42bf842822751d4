import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.learn.test_eigenfaces import RNG
from xpcv import learn


@pytest.mark.parametrize("k", [1, 4])
def test_knn_agrees_with_brute_force(xp, k):
    X, y, queries = RNG.random((60, 3)) + 5e6, RNG.integers(3, size=60) * 10, RNG.random((40, 3)) + 5e6
    votes = y[np.argsort(cdist(queries, X), axis=1)[:, :k]]
    expected = [max(row, key=list(row).count) for row in votes]
    assert xp.run(learn.KNN(k).fit(*xp.put((X, y))).predict, queries).tolist() == expected
