import numpy as np

from tests.shared.ops import case
from xpcv.cluster._kmeans import choose_seeds, cluster_sums
from xpcv.cluster._mean_shift import ball_sums
from xpcv.cluster._nearest import nearest


@case(cluster_sums, tolerance=1e-12)
def sums(make):
    count, k = make.each(1, 40, 17000), make.each(1, 5, 300, 3000)
    points = make.values((count, make.choice(1, 3, 4, 21)), make.each(np.float32, np.float64))
    return points, make.rng.integers(k, size=count), k


@case(ball_sums)
def windows(make):
    """Eighths, so that no rounding decides what is inside a window."""
    size, count = make.each(1, 3, 4, 5), make.choice(1, 50, 1100)
    centers, points = (make.rng.integers(0, 20, (each, size)).astype(np.float32) / 8 for each in (17, count))
    return centers, points[np.argsort(points[:, 0])], make.values(count)


@case(nearest, examples=12, tolerance=0)
def neighbors(make):
    """Small whole numbers far from zero: exact distances, many ties, and no precision left for products."""
    size, others = make.each(3, 1, 5, 37, 3, 128), make.choice(1, 7, 70, 150)
    dtype = np.float64 if make.example % 4 == 3 else np.float32
    queries, references = (
        (1e5 + make.rng.integers(0, 6, (count, size))).astype(dtype)
        for count in (make.choice(1, 33, 140), others)
    )
    if make.example % 5 == 4:
        queries[0, 0] = references[-1, 0] = np.nan
    return queries, references, min(others, make.each(1, 1, 2, 9, 1))


@case(choose_seeds, examples=4)
def seeds(make):
    points = make.values((make.choice(60, 300), make.each(1, 3, 16)), make.each(np.float32, np.float64))
    return points, make.rng.uniform(1, 2, len(points)), make.rng.random((make.each(1, 5, 7), 5))
