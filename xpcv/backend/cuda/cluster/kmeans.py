"""Launchers for clustering."""

from xpcv.backend.arrays import Array
from xpcv.backend.cuda.launcher import BLOCK, blocks, empty, launch, launch_each, zeros

_SHARED_BYTES = 32 * 1024


def cluster_sums(points: Array, labels: Array, k: int) -> Array:
    count, size = points.shape
    sums, room = zeros((k, size + 1), "float64", points), 8 * k * (size + 1)
    copies = next(each for each in (32, 16, 8, 4, 2, 1, 0) if each * room <= _SHARED_BYTES)
    grid, arguments = (
        min(1024, blocks(count * size, 16 * BLOCK)),
        (points, labels, sums, count, size, k, copies),
    )
    launch("cluster.sum_clusters", grid, BLOCK, *arguments, shared=room * copies)
    return sums


def ball_sums(centers: Array, points: Array, weights: Array) -> Array:
    windows, size = centers.shape
    out, threads = empty((windows, size + 1), points.dtype, points), 32 * windows * (size // 4 + 1)
    launch_each(
        "cluster.sum_windows", threads, centers, points.T, weights, out, windows, points.shape[0], size
    )
    return out
