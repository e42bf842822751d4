import numpy as np

from tests.shared.contracts import entry, exempt


def blobs():
    rng = np.random.default_rng(0)
    return (rng.normal(size=(90, 3)) + 9 * np.eye(3)[rng.integers(3, size=90)],)


exempt("a result", "cluster.Clusters", "cluster.Hierarchy")
entry("cluster.kmeans", lambda f, points: f(points, 3), blobs, images=False, budget=(2, 1))
entry("cluster.mean_shift", lambda f, points: f(points, 3), blobs, images=False, budget=(2, 1))
entry("cluster.agglomerative", inputs=blobs, images=False, budget=(2, 1))
