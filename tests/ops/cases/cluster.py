import numpy as np

from tests.ops.registry import case
from xpcv.cluster.centroids import cluster_sums


@case(cluster_sums, tolerance=1e-12)
def sums(make):
    count, k = make.choice(1, 40, 900), make.each(1, 5, 300)
    points = make.values((count, make.choice(1, 3, 4, 21)), make.each(np.float32, np.float64))
    return points, make.rng.integers(k, size=count), k
