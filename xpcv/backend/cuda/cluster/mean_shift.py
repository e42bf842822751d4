"""The launcher that sums the points in mean shift's windows."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each


def ball_sums(centers: Array, points: Array, weights: Array) -> Array:
    windows, size = centers.shape
    out, threads = empty((windows, size + 1), points.dtype, points), 32 * windows * (size // 4 + 1)
    launch_each(
        "cluster.mean_shift.sum_windows",
        threads,
        centers,
        points.T,
        weights,
        out,
        windows,
        points.shape[0],
        size,
    )
    return out
