import numpy as np
import pytest

from tests.cluster.test_kmeans import blobs, same_partition
from xpcv import cluster


def test_mean_shift_agrees_with_scikit_learn():
    points, _ = blobs()
    peer, found = (
        pytest.importorskip("sklearn.cluster").MeanShift(bandwidth=3).fit(points),
        cluster.mean_shift(points, 3),
    )
    assert same_partition(found.labels, peer.labels_)
    np.testing.assert_allclose(found.centers[found.labels], peer.cluster_centers_[peer.labels_], atol=0.05)


def test_mean_shift_pools_many_points(xp):
    points, truth = blobs(6000)
    found = xp.run(cluster.mean_shift, points + 5e6, 4, membership=1)
    assert same_partition(found.labels, truth)
    np.testing.assert_allclose(
        found.centers[found.labels[:4]] - 5e6, [[0, 0], [12, 0], [0, 12], [12, 12]], atol=0.15
    )


def test_mean_shift_follows_basins_and_membership_joins_them():
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.normal(0, 3, (20_000, 3)), rng.normal([16, 0, 0], 0.3, (5000, 3))])
    found = cluster.mean_shift(points, 3)
    nearer_the_small_one = (points[:, 0] > 8.1) & (points[:, 0] < 10)
    assert (found.labels[nearer_the_small_one] == 1).mean() > 0.9 and (found.labels[20_000:] == 0).all()
    assert len(cluster.mean_shift(points, 3, membership=100).centers) == 1
