"""The kernel that sums each cluster's points."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.threads import run_bands


@kernel
def _sum_pieces(
    points: NDArray, labels: NDArray, shape: tuple[int, ...], sums: NDArray, start: int, stop: int
) -> None:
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


def cluster_sums(points: NDArray, labels: NDArray, k: int) -> NDArray:
    count, size = points.shape
    pieces = min(64, 1 + count // (256 * k))  # fixed by the data, so that threads do not change the sums
    shape = (pieces, 4 if count > 16 * k else 1, k, size // 4 * 4 + 4)
    room = np.zeros(math.prod(shape) + 8)
    sums = room[-room.ctypes.data % 64 // 8 :][: room.size - 8]  # on a cache line
    run_bands(_sum_pieces, pieces, frozen(points), frozen(labels), shape, sums, cost=points.size / pieces)
    return sums.reshape(shape).sum(axis=(0, 1))[:, : size + 1]
