"""Kernels for the steps before and after RANSAC's search."""

import math
from typing import Any

import numpy as np

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.fit.ransac_loop import refine_rows, squared_residual
from xpcv.backend.cpu.fit.samples import scramble


@kernel
def _count_cells(points: Any, rows: Any, first: int, cell: float) -> int:
    """By open addressing."""
    size = 16
    while size < 2 * len(rows):
        size *= 2
    table, count = np.full(size, -1, np.int64), 0
    for row in rows:
        key = 0
        for axis in range(first, first + 2):
            key = (
                key << 20 | int(min(max(np.floor(points[row, axis] / cell + 0.37), -1e15), 1e15)) & 2**20 - 1
            )
        slot = scramble((key ^ key >> 17) & 2**32 - 1) & size - 1
        while table[slot] != key and table[slot] >= 0:
            slot = (slot + 1) & size - 1
        count += table[slot] < 0
        table[slot] = key
    return count


@kernel
def _refit(
    points: Any, size: int, models: Any, threshold: float, steps: int, softness: float, inliers: Any, out: Any
) -> None:
    zero, before, model, kind = np.int64(0), np.empty(9), models[0], int(size != 4)
    refine_rows(points, size, np.full(steps - 1, 1.0), threshold, softness, models, zero, zero + 1)
    for i in range(9):
        before[i] = model[i]
    refine_rows(points, size, np.full(1, 1.0), threshold, softness, models, zero, zero + 1)
    rows, count, limit = np.zeros(len(points), np.int64), 0, threshold**2
    changed, nearby, total, largest = 0, 0, 0.0, 0.0
    for row in range(len(points)):
        x, y, u, v = points[row, 0], points[row, 1], points[row, 2], points[row, 3]
        error = squared_residual(kind, model, x, y, u, v, 0.0, 0.0)
        fits = inliers[row] = error < limit
        changed += fits != (squared_residual(kind, before, x, y, u, v, 0.0, 0.0) < limit)
        nearby += error < 64 * limit
        own = error if fits else 0.0
        rows[count] = row
        count, total, largest = count + fits, total + own, max(largest, own)
    precision, slivers = min(3 * math.sqrt(largest) + 1e-6 * threshold, threshold), 0
    for i in range(16):
        a, b, c = rows[i * count // 48], rows[(i + 16) * count // 48], rows[(i + 32) * count // 48]
        x, y = points[b, 2] - points[a, 2], points[b, 3] - points[a, 3]
        u, v = points[c, 2] - points[a, 2], points[c, 3] - points[a, 3]
        longest = max(max(x * x + y * y, u * u + v * v), (x - u) ** 2 + (y - v) ** 2)
        slivers += (x * v - y * u) ** 2 <= precision**2 * longest
    out[0], out[1], out[2], out[3], out[4] = count, changed, nearby - count, total, largest
    out[5], out[6] = count, slivers
    for side in range(0, 4, 2):
        out[5] = min(out[5], _count_cells(points, rows[:count], side, precision))


def refit_with_support(
    points: Any, estimator: Any, model: Any, threshold: float, steps: int, softness: float, sides: int
) -> Any:
    if estimator.solver_kernel is None:
        return NotImplemented
    model, inliers, out = np.array(model), np.empty(len(points), bool), np.empty(7)
    _refit(frozen(points), estimator.sample_size, model, threshold, steps, softness, inliers, out)
    return model, inliers, out
