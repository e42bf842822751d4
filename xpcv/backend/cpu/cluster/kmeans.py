"""Kernels that seed k-means, and sum each cluster's points."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.threads import run_bands

_SMALL = 2**14  # numbers, below which calls cost more than sums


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


@kernel
def _sum_plainly(points: NDArray, labels: NDArray, totals: NDArray) -> None:
    for point in range(len(points)):
        own = np.uint64(labels[point])
        totals[own, points.shape[1]] += 1
        for axis in range(points.shape[1]):
            totals[own, axis] += points[point, axis]


def cluster_sums(points: NDArray, labels: NDArray, k: int) -> NDArray:
    count, size = points.shape
    if points.size < _SMALL:
        _sum_plainly(frozen(points), frozen(labels), totals := np.zeros((k, size + 1)))
        return totals
    pieces = min(64, 1 + count // (256 * k))  # fixed by the data, so that threads do not change the sums
    shape = (pieces, 4 if count > 16 * k else 1, k, size // 4 * 4 + 4)
    room = np.zeros(math.prod(shape) + 8)
    sums = room[-room.ctypes.data % 64 // 8 :][: room.size - 8]  # on a cache line
    run_bands(_sum_pieces, pieces, frozen(points), frozen(labels), shape, sums, cost=points.size / pieces)
    return sums.reshape(shape).sum(axis=(0, 1))[:, : size + 1]


@kernel(reassociate=True)
def _choose(points: NDArray, weights: NDArray, uniform: NDArray, chosen: NDArray) -> None:
    count, size = points.shape
    closest, totals, distances = np.ones(count), np.empty(count), np.empty((uniform.shape[1], count))
    columns = np.empty((size, count))  # so that the long loops run over the points
    for i in range(count):
        for axis in range(size):
            columns[axis, i] = points[i, axis]
    for step in range(len(chosen)):
        running, least, best = 0.0, np.inf, 0
        for i in range(count):
            totals[i] = running = running + weights[i] * closest[i]
        for trial in range(uniform.shape[1] if step else 1):
            row, cost = 0, 0.0
            for i in range(count - 1):
                row += totals[i] <= uniform[step, trial] * running
            squares = distances[trial]
            for axis in range(size):
                column, middle = columns[axis], columns[axis, row]
                for i in range(count):
                    squares[i] = (squares[i] if axis else 0.0) + (column[i] - middle) ** 2
            for i in range(count):
                squares[i] = min(squares[i], closest[i]) if step else squares[i]
                cost += weights[i] * squares[i]
            if trial == 0 or cost < least:
                least, best, chosen[step] = cost, trial, row
        for i in range(count):
            closest[i] = distances[best, i]


def choose_seeds(points: NDArray, weights: NDArray, uniform: NDArray) -> NDArray:
    if points.size >= _SMALL:
        return NotImplemented
    _choose(frozen(points), frozen(weights), frozen(uniform), chosen := np.empty(len(uniform), np.int64))
    return chosen
