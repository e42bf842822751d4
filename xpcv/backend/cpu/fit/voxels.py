"""Kernels that average the points in each cell of a grid."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel


@kernel
def _number_cells(points: NDArray, size: float, keys: NDArray) -> bool:
    """Each key is its point's cell, and then its row, so that sorting the keys orders both. Do they fit?"""
    room = 2.0 * len(points)
    for axis in range(points.shape[1]):
        low, high = np.inf, -np.inf
        for i in range(len(points)):
            low, high = min(low, points[i, axis]), max(high, points[i, axis])
        low = np.floor(low / size)
        count = np.floor(high / size) - low + 1
        room *= count
        if not room < 2**62:
            return False
        for i in range(len(points)):
            keys[i] = keys[i] * np.int64(count) + np.int64(np.floor(points[i, axis] / size) - low)
    for i in range(len(points)):
        keys[i] = keys[i] * len(points) + i
    return True


@kernel
def _average_runs(points: NDArray, keys: NDArray, out: NDArray) -> int:
    cells = first = 0
    while first < len(keys):
        base, stop = keys[first] - keys[first] % len(keys), first
        while stop < len(keys) and keys[stop] - base < len(keys):
            for axis in range(points.shape[1]):
                out[cells, axis] += points[keys[stop] - base, axis]
            stop += 1
        for axis in range(points.shape[1]):
            out[cells, axis] /= stop - first
        cells, first = cells + 1, stop
    return cells


def centroids(points: NDArray, size: float) -> NDArray:
    points, keys, out = frozen(points, np.float64), np.zeros(len(points), np.int64), np.zeros(points.shape)
    if not _number_cells(points, size, keys):
        return NotImplemented
    keys.sort()
    return out[: _average_runs(points, keys, out)].copy()
