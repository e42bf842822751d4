import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from xpcv import features


@pytest.mark.parametrize("mutual", [False, True])
@pytest.mark.parametrize("ratio", [0.8, None])
@pytest.mark.parametrize("levels", [256, 4])
def test_match_equals_brute_force(xp, ratio, mutual, levels):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, levels, (70, 6), np.uint8), rng.integers(0, levels, (50, 6), np.uint8)
    table = cdist(a, b)
    best, ordered = table.argmin(1), np.sort(table)
    kept = np.flatnonzero(
        (ordered[:, 0] < (ratio or 2) * ordered[:, 1] + (ratio is None))
        & (not mutual or table.argmin(0)[best] == np.arange(70))
    )
    found = xp.run(features.match, a, b, ratio=ratio, mutual=mutual)
    np.testing.assert_array_equal(found.pairs, np.stack([kept, best[kept]], 1))
    np.testing.assert_allclose(found.distances, ordered[kept, 0], rtol=1e-6)


def test_match_with_few_or_wrong_descriptors(xp):
    assert xp.run(features.match, np.eye(3), np.ones((0, 3))).pairs.shape == (0, 2)
    assert xp.run(features.match, np.eye(3), np.eye(3)[1:2]).pairs.tolist() == [[1, 0]]
    for wrong, cause in [
        (np.eye(4), "one length"),
        (np.full((2, 3), np.nan), "finite"),
        (np.ones((2, 0)), "sift"),
    ]:
        with pytest.raises(ValueError, match=cause):
            xp.run(features.match, np.eye(3), wrong)


def test_match_holds_no_table_of_all_pairs():
    a = np.random.default_rng(0).random((8000, 16), np.float32)
    features.match(a[:99], a[:99])
    tracemalloc.start()
    found = features.match(a, a[::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.all(found.pairs.sum(1) == 7999) and len(found) == 8000 and peak < 10 * a.nbytes


def test_large_searches_stay_exact():
    """Many rows near a few axes are screened along those axes. Some queries here lie far off them."""
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(500, 32)) * 0.8 ** np.arange(32) for _ in range(2))
    a[:50], b[:9] = rng.normal(size=(50, 32)), a[60:69] + 1e-4
    turn = np.linalg.qr(rng.normal(size=(32, 32)))[0]
    a, b = (np.float32(each @ turn + 100) for each in (a, b))
    table = cdist(a, b)
    ordered = np.sort(table)
    kept = np.flatnonzero(ordered[:, 0] < 0.99 * ordered[:, 1])
    found = features.match(a, b, ratio=0.99, mutual=False)
    np.testing.assert_array_equal(found.pairs, np.stack([kept, table.argmin(1)[kept]], 1))
