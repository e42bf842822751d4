"""Launchers for clustering."""

from xpcv.backend.arrays import Array
from xpcv.backend.cuda.launcher import BLOCK, blocks, launch, zeros

_SHARED_BYTES = 32 * 1024


def cluster_sums(points: Array, labels: Array, k: int) -> Array:
    count, size = points.shape
    sums, room = zeros((k, size + 1), "float64", points), 8 * k * (size + 1)
    staged, grid = room <= _SHARED_BYTES, min(1024, blocks(count * size, 16 * BLOCK))
    launch(
        "cluster.sum_clusters",
        grid,
        BLOCK,
        points,
        labels,
        sums,
        count,
        size,
        k,
        staged,
        shared=room * staged,
    )
    return sums
