"""Kernels for the steps before and after RANSAC's search."""

import math
from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.consensus import refine_rows, squared_residual
from xpcv.backend.cpu.jit import flat, frozen, kernel
from xpcv.backend.cpu.samples import scramble


@kernel
def _normalize(points: Any, sides: int, shared_unit: bool, out: Any, placing: Any) -> None:
    """Twelve lanes hold whole rows of every width: 2, 3, 4 or 6."""
    count, width = points.shape
    step, size, whole = count // 64 + 1, width // sides, points.size // 12 * 12
    taken, widths, lanes = -(-count // step), np.zeros((2, sides)), np.zeros(24)
    ordered = np.empty(4 * taken)
    for first in range(0, width, 4):  # four columns are sorted at once, by insertion without branches
        for i in range(taken):
            for lane in range(4):
                lanes[lane] = points[i * step, min(first + lane, width - 1)]
            row, below = simd.load(lanes, 0, 4), simd.splat(-np.inf, 4)
            simd.store(ordered, 4 * i, simd.splat(np.inf, 4))
            for at in range(0, 4 * i + 4, 4):
                held = simd.load(ordered, at, 4)
                simd.store(ordered, at, simd.maximum(simd.minimum(row, held), below))
                below = held
        for column in range(first, min(first + 4, width)):
            side, tenth, lane = column // size, taken // 10, column - first
            spread = ordered[4 * (taken - 1 - tenth) + lane] - ordered[4 * tenth + lane]
            widths[0, side] = max(widths[0, side], 1.25 * spread)
            placing[0, column], placing[1, column] = ordered[4 * (taken // 2) + lane], 0
    for lane in range(12):
        lanes[lane] = placing[0, lane % width]
    centers, farthest, spoilt = simd.load(lanes, 0, 12), simd.splat(0.0, 12), simd.splat(0.0, 12)
    for at in range(0, whole, 12):
        offsets = abs(simd.load(points, at, 12) - centers)
        farthest, spoilt = simd.maximum(offsets, farthest), spoilt + offsets * 0
    simd.store(lanes, 12, farthest + spoilt)
    for i in range(12 + points.size - whole):
        column = i % width
        offset = lanes[12 + i] if i < 12 else abs(points[(whole + i - 12) // width, column] - lanes[column])
        widths[1, column // size] = max(widths[1, column // size], offset)
        placing[1, column] += 0 * offset
    for side in range(sides):
        widths[0, side] = widths[0, side] or widths[1, side] or 2.0
    for lane in range(12):
        own = widths[0, lane % width // size]
        lanes[12 + lane] = (max(widths[0, 0], widths[0, sides - 1]) if shared_unit else own) / 2
    units = simd.load(lanes, 12, 12)
    for at in range(0, whole, 12):
        simd.store(out, at, (simd.load(points, at, 12) - centers) / units)
    for column in range(width):
        placing[1, column] += lanes[12 + column]
        for row in range(whole // width, count):
            out[row, column] = (points[row, column] - lanes[column]) / lanes[12 + column]


def normalize_rows(points: Any, sides: int, shared_unit: bool) -> Any:
    if 12 % points.shape[1]:
        return NotImplemented
    out, placing = np.empty(points.shape), np.empty((2, points.shape[1]))
    _normalize(frozen(points), sides, shared_unit, out, placing)
    return out, placing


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


@kernel
def _distances(points: Any, kind: int, model: Any, out: Any) -> None:
    for row in range(len(points)):
        x, y, u, v = points[row, 0], points[row, 1], points[row, 2], points[row, 3]
        out[row] = math.sqrt(squared_residual(kind & 1, model, x, y, u, v, 0.0, 0.0))


def distances_to(points: Any, estimator: Any, model: Any) -> Any:
    if estimator.solver_kernel is None:
        return NotImplemented
    out = np.empty(len(points))
    _distances(frozen(points), int(estimator.residual_kernel == "sampson"), flat(model), out)
    return out


@kernel
def _tally(points: Any, m: Any, parallax: Any, threshold: float, out: Any) -> None:
    misses, total, count = np.empty(len(points)), 0.0, 0
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        a, b, c = x * m[0] + y * m[1] + m[2], x * m[3] + y * m[4] + m[5], x * m[6] + y * m[7] + m[8]
        misses[row] = miss = abs(a * points[row, 2] + b * points[row, 3] + c) / math.sqrt(a * a + b * b)
        if miss < 2 * threshold:
            total, count = total + miss * miss, count + 1
    tolerance = 2 * math.sqrt(total / count) + 1e-3 * threshold
    for row in range(len(points)):
        for far in range(2):
            if parallax[row] > (2 + 4 * far) * tolerance:
                out[far, 0] += misses[row] < tolerance
                out[far, 1] += 1
                out[far, 2] += math.asin(tolerance / parallax[row]) * (2 / math.pi)


def tally_parallax(points: Any, model: Any, parallax: Any, threshold: float) -> Any:
    out = np.zeros((2, 3))
    _tally(frozen(points), flat(model), frozen(parallax), threshold, out)
    return out
