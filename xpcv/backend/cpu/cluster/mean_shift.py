"""The kernel that sums the points in mean shift's windows."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.threads import run_bands


@kernel
def _sum_windows(
    centers: NDArray, tiles: NDArray, lows: NDArray, highs: NDArray, out: NDArray, start: int, stop: int
) -> None:
    """A tile is 32 points, axis by axis, and then their weights. Its box rules most tiles out."""
    size, zero = centers.shape[1], simd.splat(centers.dtype.type(0), 32)
    sums = np.empty(32 * (size + 1), centers.dtype)
    for index in range(start, stop):
        for axis in range(size + 1):
            simd.store(sums, 32 * axis, zero)
        for group in range(len(lows)):
            gap = zero
            for axis in range(size):
                at, own = (group * size + axis) * 32, centers[index, axis]
                step = simd.maximum(
                    simd.maximum(simd.load(lows, at, 32) - own, own - simd.load(highs, at, 32)), 0
                )
                gap += step * step
            near = simd.bits(gap <= 1)
            while near:
                at, gap = (32 * group + simd.lowest_bit(near)) * (size + 1) * 32, zero
                near &= near - 1
                for axis in range(size):
                    step = simd.load(tiles, at + 32 * axis, 32) - centers[index, axis]
                    gap += step * step
                weight = simd.where(gap <= 1, simd.load(tiles, at + 32 * size, 32), 0)
                for axis in range(size):
                    step = simd.load(tiles, at + 32 * axis, 32) - centers[index, axis]
                    simd.store(sums, 32 * axis, simd.load(sums, 32 * axis, 32) + weight * step)
                simd.store(sums, 32 * size, simd.load(sums, 32 * size, 32) + weight)
        for axis in range(size + 1):
            out[index, axis] = simd.total(simd.load(sums, 32 * axis, 32))


def ball_sums(centers: NDArray, points: NDArray, weights: NDArray) -> NDArray:
    count, size = points.shape
    rows = np.empty((-(-count // 1024) * 1024, size + 1), points.dtype)
    rows[:count, :size], rows[:count, size] = points, weights
    rows[count:, :size], rows[count:, size] = points[-1], 0
    tiles = rows.reshape(-1, 32, 32, size + 1)
    corners = np.ascontiguousarray(tiles[..., :size].transpose(2, 0, 3, 1))
    out = np.empty((len(centers), size + 1), points.dtype)
    arguments = frozen(centers), frozen(tiles.swapaxes(2, 3)), corners.min(axis=0), corners.max(axis=0), out
    run_bands(_sum_windows, len(centers), *arguments, cost=count * size / 16)
    return out
