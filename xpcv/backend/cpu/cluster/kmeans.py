"""Kernels for clustering."""

import math
from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import frozen, kernel
from xpcv.backend.threads import run_bands


@kernel
def _sum_pieces(points: Any, labels: Any, shape: Any, sums: Any, start: int, stop: int) -> None:
    """Points take turns among copies of the sums, so that a run of one label does not wait on itself."""
    count, size = points.shape
    pieces, copies, k, pitch = shape
    last, whole = pitch - 4, (points.size - pitch) // size + 1  # vectors must not read past the last point
    real = simd.load(np.arange(4), 0, 4) < size - last  # the last vector's other lanes count
    for piece in range(start, stop):
        first, end, base = count * piece // pieces, count * (piece + 1) // pieces, piece * copies * k * pitch
        for point in range(first, min(end, whole)):
            at = base + ((point & (copies - 1)) * k + labels[np.uint64(point)]) * pitch
            source, axis = point * size, 0
            while axis < last:
                values = simd.convert(simd.load(points, source + axis, 4), np.float64)
                simd.store(sums, at + axis, simd.load(sums, at + axis, 4) + values)
                axis += 4
            values = simd.where(real, simd.convert(simd.load(points, source + last, 4), np.float64), 1)
            simd.store(sums, at + last, simd.load(sums, at + last, 4) + values)
        for point in range(max(first, whole), end):
            for axis in range(size + 1):
                sums[base + labels[point] * pitch + axis] += points[point, axis] if axis < size else 1


def cluster_sums(points: Any, labels: Any, k: int) -> Any:
    count, size = points.shape
    pieces = min(64, 1 + count // (256 * k))  # fixed by the data, so that threads do not change the sums
    shape = (pieces, 4 if count > 16 * k else 1, k, size // 4 * 4 + 4)
    room = np.zeros(math.prod(shape) + 8)
    sums = room[-room.ctypes.data % 64 // 8 :][: room.size - 8]  # on a cache line
    run_bands(_sum_pieces, pieces, frozen(points), frozen(labels), shape, sums, cost=points.size / pieces)
    return sums.reshape(shape).sum(axis=(0, 1))[:, : size + 1]


@kernel
def _sum_windows(centers: Any, tiles: Any, lows: Any, highs: Any, out: Any, start: int, stop: int) -> None:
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


def ball_sums(centers: Any, points: Any, weights: Any) -> Any:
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
