"""The launcher that sums each cluster's points."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, launch, zeros

_SHARED_BYTES = 32 * 1024


def cluster_sums(points: Array, labels: Array, k: int) -> Array:
    count, size = points.shape
    sums, room = zeros((k, size + 1), "float64", points), 8 * k * (size + 1)
    copies = next(each for each in (32, 16, 8, 4, 2, 1, 0) if each * room <= _SHARED_BYTES)
    grid, arguments = (
        min(1024, blocks(count * size, 16 * BLOCK)),
        (points, labels, sums, count, size, k, copies),
    )
    launch("cluster.kmeans.sum_clusters", grid, BLOCK, *arguments, shared=room * copies)
    return sums
