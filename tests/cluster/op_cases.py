import numpy as np

from tests.ops.registry import case
from xpcv.cluster.centroids import cluster_sums
from xpcv.cluster.modes import ball_sums


@case(cluster_sums, tolerance=1e-12)
def sums(make):
    count, k = make.choice(1, 40, 900), make.each(1, 5, 300, 3000)
    points = make.values((count, make.choice(1, 3, 4, 21)), make.each(np.float32, np.float64))
    return points, make.rng.integers(k, size=count), k


@case(ball_sums)
def windows(make):
    """Eighths, so that no rounding decides what is inside a window."""
    size, count = make.each(1, 3, 4, 5), make.choice(1, 50, 1100)
    centers, points = (make.rng.integers(0, 20, (each, size)).astype(np.float32) / 8 for each in (17, count))
    return centers, points[np.argsort(points[:, 0])], make.values(count)
