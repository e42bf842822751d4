import tracemalloc

import numpy as np
import pytest

from xpcv import cluster


def blobs(count=300, groups=4, size=2):
    rng = np.random.default_rng(1)
    truth = np.arange(count) % groups
    centers = 12.0 * np.stack([np.arange(groups) % 2, *[np.arange(groups) // 2] * (size - 1)], axis=1)
    return centers[truth] + rng.normal(size=(count, size)), truth


def same_partition(a, b):
    return len(set(zip(a.tolist(), b.tolist(), strict=True))) == len(set(a.tolist())) == len(set(b.tolist()))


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
