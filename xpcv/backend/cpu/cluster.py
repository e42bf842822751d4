"""Kernels for clustering."""

from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import frozen, kernel
from xpcv.backend.threads import run_bands


@kernel
def _sum_pieces(points: Any, labels: Any, sums: Any, counts: Any, start: int, stop: int) -> None:
    """Rows of `sums` are padded to whole vectors; the padding collects parts of the next point."""
    count, size = points.shape
    pieces, k, pitch = sums.shape
    for piece in range(start, stop):
        for point in range(count * piece // pieces, count * (piece + 1) // pieces):
            label = labels[np.uint64(point)]
            counts[np.uint64(piece), np.uint64(label)] += 1
            if point * size + pitch > points.size:
                for axis in range(size):
                    sums[piece, label, axis] += points[point, axis]
                continue
            at, source = (piece * k + label) * pitch, point * size
            simd.store(
                sums, at, simd.load(sums, at, 4) + simd.convert(simd.load(points, source, 4), np.float64)
            )
            for axis in range(4, pitch, 4):
                values = simd.convert(simd.load(points, source + axis, 4), np.float64)
                simd.store(sums, at + axis, simd.load(sums, at + axis, 4) + values)


def cluster_sums(points: Any, labels: Any, k: int) -> Any:
    count, size = points.shape
    pieces = min(64, 1 + count // (64 * k))  # fixed by the data, so that threads do not change the sums
    sums, counts = np.zeros((pieces, k, -(-size // 4) * 4)), np.zeros((pieces, max(k, 16)), np.int64)
    run_bands(_sum_pieces, pieces, frozen(points), frozen(labels), sums, counts, cost=points.size / pieces)
    return np.column_stack([sums.sum(axis=0)[:, :size], counts.sum(axis=0)[:k]])
