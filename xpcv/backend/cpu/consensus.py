"""Kernels for RANSAC."""

import math
from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.two_views import four_point, gather_equations, seven_point, take_step
from xpcv.backend.threads import run_bands

_RESIDUALS = {"transfer": 0, "sampson": 1, "flat": 2, "circle": 3, "transfer_3d": 4}
_TRANSFER, _SAMPSON, _FLAT, _CIRCLE = range(4)
_WORD = 2**32 - 1
_BLOCK = 1024  # points scored against every model while they are in the cache
_FINEST_THRESHOLD = 1e-4  # that float32 resolves well


@helper
def _scramble(word: int) -> int:
    word = ((word ^ (word >> 15)) * 0x2C1B3C6D) & _WORD
    word = ((word ^ (word >> 12)) * 0x297A2D39) & _WORD
    return word ^ (word >> 15)


@kernel
def _solve_samples(points: Any, key: int, first: int, size: int, out: Any, start: int, stop: int) -> None:
    rows, spare = np.empty(size, np.int64), len(points) // 4 - size
    for sample in range(start, stop):
        stream = _scramble((first + sample) ^ key)
        for slot in range(size):
            row = (_scramble((stream + slot * 0x9E3779B9) & _WORD) * (slot + spare + 1)) >> 32
            for earlier in range(slot):
                row = spare + slot if rows[earlier] == row else row
            rows[slot] = row
        if size == 4:
            four_point(points, rows, out, 9 * sample)
        else:
            seven_point(points, rows, out, 27 * sample)


def propose_models(points: Any, estimator: Any, key: int, first: int, count: int, size: int) -> Any:
    if estimator.solver_kernel is None or size != estimator.sample_size:
        return NotImplemented
    out = np.full(9 * count * estimator.solutions, np.nan)
    run_bands(_solve_samples, count, flat(points), key, first, size, out, cost=10 * size**2)
    return out.reshape(-1, 9)


@helper
def _squared_residual(kind: int, m: Any, x: Any, y: Any, z: Any, u: Any, v: Any, w: Any) -> Any:
    """Of one row or a vector of them. A circle's comes as the squared distance to its centre."""
    if kind <= _SAMPSON:
        a, b, c = x * m[0] + y * m[1] + m[2], x * m[3] + y * m[4] + m[5], x * m[6] + y * m[7] + m[8]
        if kind == _TRANSFER:
            a, b = a - z * c, b - u * c
            return (a * a + b * b) / (c * c)
        error, c, d = z * a + u * b + c, z * m[0] + u * m[3] + m[6], z * m[1] + u * m[4] + m[7]
        return error * error / (a * a + b * b + c * c + d * d)
    if kind == _FLAT:
        a = x * m[0] + y * m[1] + z * m[2] - m[3]
        return a * a
    if kind == _CIRCLE:
        return (x - m[0]) * (x - m[0]) + (y - m[1]) * (y - m[1])
    a, b = x * m[0] + y * m[1] + z * m[2] + m[3] - u, x * m[4] + y * m[5] + z * m[6] + m[7] - v
    c = x * m[8] + y * m[9] + z * m[10] + m[11] - w
    return a * a + b * b + c * c


@helper
def _score_block(kind: int, m: Any, block: Any, size: int, relative: float) -> Any:
    gain = count = simd.splat(np.float32(0), 8)
    for at in range(0, size, 8):
        x, y, z = (
            simd.load(block, at, 8),
            simd.load(block, _BLOCK + at, 8),
            simd.load(block, 2 * _BLOCK + at, 8),
        )
        u, v = simd.load(block, 3 * _BLOCK + at, 8), simd.load(block, 4 * _BLOCK + at, 8)
        squared = _squared_residual(kind, m, x, y, z, u, v, simd.load(block, 5 * _BLOCK + at, 8))
        if kind == _CIRCLE:
            squared = (simd.sqrt(squared) - m[2]) * (simd.sqrt(squared) - m[2])
        value = 1 - squared * relative
        gain += simd.maximum(value, 0)
        count = simd.where(value > 0, count + 1, count)
    return simd.total(gain), simd.total(count)


@kernel
def _score_rows(
    points: Any, kind: int, models: Any, threshold: float, out: Any, start: int, stop: int
) -> None:
    total, width = points.shape
    block, m = np.empty(6 * _BLOCK, np.float32), np.zeros(16, np.float32)
    relative = 1 / threshold**2
    for first in range(0, total, _BLOCK):
        size = min(_BLOCK, total - first)
        for column in range(max(width, 3)):
            for row in range(size):
                block[column * _BLOCK + row] = points[first + row, column] if column < width else 0
            for row in range(size, -(-size // 8) * 8):
                block[column * _BLOCK + row] = np.nan
        for model in range(start, stop):
            if math.isnan(models[model, 0]):
                continue
            for i in range(models.shape[1]):
                m[i] = models[model, i]
            if kind == _FLAT and width == 2:
                m[3] = m[2]
            # Constant kinds give the two that matter most loops of their own.
            if kind == _TRANSFER:
                gain, count = _score_block(_TRANSFER, m, block, size, relative)
            elif kind == _SAMPSON:
                gain, count = _score_block(_SAMPSON, m, block, size, relative)
            else:
                gain, count = _score_block(max(kind, _FLAT), m, block, size, relative)
            out[model, 0] += gain
            out[model, 1] += count


def score_models(points: Any, estimator: Any, models: Any, threshold: float) -> Any:
    if estimator.residual_kernel is None or threshold < _FINEST_THRESHOLD:
        return NotImplemented
    out, kind = np.zeros((len(models), 2)), _RESIDUALS[estimator.residual_kernel]
    run_bands(
        _score_rows, len(models), frozen(points), kind, frozen(models), threshold, out, cost=len(points) / 8
    )
    return out


@kernel
def _refine_rows(
    points: Any, least: int, thresholds: Any, softness: float, models: Any, start: int, stop: int
) -> None:
    total, epipolar = len(points), least == 7
    columns = np.full((4, -(-total // 4) * 4), np.nan)
    for column in range(4):
        for row in range(total):
            columns[column, row] = points[row, column]
    for row in range(total, columns.shape[1]):
        columns[0, row] = columns[1, row] = 0
    sums, normal, trial = np.empty(360), np.empty(90), np.empty(9)
    for row in range(start, stop):
        model, settled_at = models[row], 0.0
        for threshold in thresholds:
            if threshold != settled_at:
                for i in range(len(sums)):
                    sums[i] = 0
                if gather_equations(columns, model, epipolar, threshold, softness, sums) >= least:
                    settled_at = threshold if take_step(model, epipolar, sums, normal, trial) < 1e-20 else 0.0


def refine_models(points: Any, estimator: Any, models: Any, thresholds: Any, softness: float) -> Any:
    if estimator.solver_kernel is None:
        return NotImplemented
    out = np.array(models, order="C")
    how = estimator.sample_size, np.array(thresholds), softness
    run_bands(_refine_rows, len(out), frozen(points), *how, out, cost=10 * len(points) * len(thresholds))
    return out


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
        slot = _scramble((key ^ key >> 17) & _WORD) & size - 1
        while table[slot] != key and table[slot] >= 0:
            slot = (slot + 1) & size - 1
        count += table[slot] < 0
        table[slot] = key
    return count


@kernel
def _describe_matches(
    points: Any, kind: int, model: Any, before: Any, threshold: float, inliers: Any, out: Any
) -> None:
    rows, count, limit = np.zeros(len(points), np.int64), 0, threshold**2
    changed, nearby, total, largest = 0, 0, 0.0, 0.0
    for row in range(len(points)):
        x, y, u, v = points[row, 0], points[row, 1], points[row, 2], points[row, 3]
        error = _squared_residual(min(kind, _SAMPSON), model, x, y, u, v, 0.0, 0.0)
        fits = inliers[row] = error < limit
        changed += fits != (_squared_residual(min(kind, _SAMPSON), before, x, y, u, v, 0.0, 0.0) < limit)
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


def describe_support(
    points: Any, estimator: Any, model: Any, before: Any, threshold: float, sides: int
) -> Any:
    if estimator.residual_kernel not in ("transfer", "sampson"):
        return NotImplemented
    inliers, out, kind = np.empty(len(points), bool), np.empty(7), _RESIDUALS[estimator.residual_kernel]
    _describe_matches(frozen(points), kind, flat(model), flat(before), threshold, inliers, out)
    return inliers, out
