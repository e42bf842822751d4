import tracemalloc

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import KDTree

from xpcv import cluster
from xpcv.cluster._nearest import nearest


def blobs(count=300, groups=4, size=2):
    rng = np.random.default_rng(1)
    truth = np.arange(count) % groups
    centers = 12.0 * np.stack([np.arange(groups) % 2, *[np.arange(groups) // 2] * (size - 1)], axis=1)
    return centers[truth] + rng.normal(size=(count, size)), truth


def same_partition(a, b):
    return len(set(zip(a.tolist(), b.tolist(), strict=True))) == len(set(a.tolist())) == len(set(b.tolist()))


@pytest.mark.parametrize(("size", "k"), [(3, 1), (3, 4), (40, 2)])
def test_nearest_agrees_with_a_tree_far_from_the_origin(xp, size, k):
    queries, references = (1000 + np.random.default_rng(0).random((2, 150, size))).astype(np.float32)
    distances, indices = KDTree(references).query(queries, range(1, k + 1))
    got = xp.run(nearest, queries, references, k)
    np.testing.assert_array_equal(got[0], indices)
    np.testing.assert_allclose(got[1], distances**2, rtol=1e-5)


def test_kmeans_finds_blobs_at_map_coordinates(xp):
    points, truth = blobs(groups=8)
    found = xp.run(cluster.kmeans, points + 5e6, 8)
    assert same_partition(found.labels, truth)
    assert found.inertia == pytest.approx(((points + 5e6 - found.centers[found.labels]) ** 2).sum())


def test_kmeans_agrees_with_scikit_learn():
    points = np.random.default_rng(0).random((2000, 3))
    peer = pytest.importorskip("sklearn.cluster").KMeans(9, init=points[:9], max_iter=7, tol=0).fit(points)
    found = cluster.kmeans(points, 9, start=points[:9], iterations=7)
    np.testing.assert_array_equal(found.labels, peer.labels_)
    np.testing.assert_allclose(found.centers, peer.cluster_centers_)


def test_kmeans_refills_empty_clusters_and_survives_duplicates(xp):
    points, _ = blobs()
    found = xp.run(cluster.kmeans, points, 4, start=np.array([[0, 0], [0, 0], [900, 0], [0, 900]]))
    assert np.bincount(found.labels, minlength=4).min() > 0
    found = xp.run(cluster.kmeans, np.repeat([[1.0], [5.0]], 9, axis=0), 4)
    assert found.inertia == 0 and np.isfinite(found.centers).all()


def test_kmeans_sees_a_tiny_far_cluster_among_many_points_in_little_memory():
    points = np.random.default_rng(0).normal(size=(200_000, 3)).astype(np.float32)
    points[:3] += 1000
    assert sorted(np.bincount(cluster.kmeans(points, 2).labels)) == [3, 199_997]
    tracemalloc.start()
    cluster.kmeans(points, 64, iterations=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * len(points)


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


@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
def test_agglomerative_agrees_with_scipy(xp, linkage):
    points, truth = blobs(80)
    tree = hierarchy.linkage(points, linkage)
    found = xp.run(cluster.agglomerative, points, linkage=linkage)
    np.testing.assert_allclose(found.tree, tree)
    np.testing.assert_array_equal(found.labels, truth)
    for options, cut in [({"k": 9}, (9, "maxclust")), ({"threshold": 1.1}, (1.1, "distance"))]:
        labels = xp.run(cluster.agglomerative, points, linkage=linkage, **options).labels
        assert same_partition(labels, hierarchy.fcluster(tree, *cut))


def test_one_point_is_one_cluster(xp):
    point = np.ones((1, 2))
    for found in (
        xp.run(cluster.kmeans, point, 1),
        xp.run(cluster.mean_shift, point, 1),
        xp.run(cluster.agglomerative, point),
    ):
        assert found.labels.tolist() == [0]


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="XPCV_MAX_LINKAGE"):
        cluster.agglomerative(np.zeros((100_000, 2)))
    with pytest.raises(ValueError, match="finite"):
        cluster.kmeans([[0.0], [np.nan]], 1)
    with pytest.raises(ValueError, match="k must be at most 2"):
        cluster.kmeans([[0.0], [1.0]], 3)
