"""k-means."""

import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark, photo


@benchmark("k-means, 10⁶ × 3, k 16, 20 rounds", target=1.5)
def kmeans():
    rng = np.random.default_rng(0)
    points = rng.permutation(photo().reshape(-1, 3))[: 10**6] + rng.random((10**6, 3), np.float32)

    def scikit_learn():
        from sklearn.cluster import KMeans

        return KMeans(16, init=points[:16], max_iter=20, tol=0).fit(points)

    def agree(ours, theirs):
        assert theirs.n_iter_ == 20 and (ours.labels == theirs.labels_).mean() > 0.999

    return Benchmark(
        (points,),
        lambda points: xpcv.cluster.kmeans(points, 16, start=points[:16], iterations=20, tolerance=0),
        {"scikit-learn": scikit_learn},
        agree,
    )
