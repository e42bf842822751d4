"""Kernels for RANSAC."""

import functools
import math
from typing import Any

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.fit.samples import solve_samples
from xpcv.backend.cpu.fit.two_views import gather_equations, take_step
from xpcv.backend.threads import get_threads, run_bands

RESIDUALS = {"transfer": 0, "sampson": 1, "flat": 2, "circle": 3, "transfer_3d": 4}
_TRANSFER, _SAMPSON, _FLAT, _CIRCLE = range(4)
_TRANSFER_GAIN = -1  # for ranking, which needs no count of inliers
_NO_PLANE = frozen(np.zeros(9))
_BLOCK = 1024  # points scored against every model while they are in the cache
_FINEST_THRESHOLD = 1e-4  # that float32 resolves well


def _plane(estimator: Any) -> Any:
    return flat(estimator.homography) if estimator.solver_kernel == "parallax" else _NO_PLANE


def propose_models(points: Any, estimator: Any, key: int, first: int, count: int, size: int) -> Any:
    if estimator.solver_kernel is None or size != estimator.sample_size:
        return NotImplemented
    models, slots = solve_samples(frozen(points), _plane(estimator), key, first, size, count)
    out = np.full((count * estimator.solutions, 9), np.nan)
    out[slots] = models
    return out


@helper
def squared_residual(kind: int, m: Any, x: Any, y: Any, z: Any, u: Any, v: Any, w: Any) -> Any:
    """Of one row or a vector of them. A circle's comes as the squared distance to its centre."""
    if kind <= _SAMPSON:
        a, b, c = x * m[0] + (y * m[1] + m[2]), x * m[3] + (y * m[4] + m[5]), x * m[6] + (y * m[7] + m[8])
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
        squared = squared_residual(kind, m, x, y, z, u, v, simd.load(block, 5 * _BLOCK + at, 8))
        if kind == _CIRCLE:
            squared = (simd.sqrt(squared) - m[2]) * (simd.sqrt(squared) - m[2])
        value = 1 - squared * relative
        gain += simd.maximum(value, 0)
        count = simd.where(value > 0, count + 1, count)
    return simd.total(gain), simd.total(count)


@helper
def _transfer_gain(m: Any, block: Any, size: int, limit: float) -> Any:
    """`_score_block` in a quarter fewer instructions."""
    loss = simd.splat(np.float32(0), 8)
    for at in range(0, size, 8):
        x, y = simd.load(block, at, 8), simd.load(block, _BLOCK + at, 8)
        u, v = simd.load(block, 2 * _BLOCK + at, 8), simd.load(block, 3 * _BLOCK + at, 8)
        loss += simd.minimum(squared_residual(_TRANSFER, m, x, y, u, v, x, y), limit)
    return (size + 7) // 8 * 8 - simd.total(loss) / np.float32(limit)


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
            # Constant kinds give those that matter most loops of their own.
            if kind == _TRANSFER_GAIN:
                gain, count = _transfer_gain(m, block, size, threshold**2), 0
            elif kind == _TRANSFER:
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
    out, kind = np.zeros((len(models), 2)), RESIDUALS[estimator.residual_kernel]
    run_bands(
        _score_rows,
        len(models),
        frozen(points),
        kind,
        np.array(models, order="C"),
        threshold,
        out,
        cost=len(points) / 8,
    )
    return out


@kernel
def refine_rows(
    points: Any, least: int, factors: Any, unit: float, softness: float, models: Any, start: int, stop: int
) -> None:
    total, epipolar = len(points), least != 4
    columns = np.full((4, -(-total // 4) * 4), np.nan)
    for column in range(4):
        for row in range(total):
            columns[column, row] = points[row, column]
    for row in range(total, columns.shape[1]):
        columns[0, row] = columns[1, row] = 0
    sums, normal, trial = np.empty(360), np.empty(90), np.empty(9)
    for row in range(start, stop):
        model, settled_at = models[row], 0.0
        for factor in factors:
            threshold = factor * unit
            if threshold != settled_at:
                for i in range(len(sums)):
                    sums[i] = 0
                if gather_equations(columns, model, epipolar, threshold, softness, sums) >= least:
                    settled_at = threshold if take_step(model, epipolar, sums, normal, trial) < 1e-20 else 0.0


def refine_models(points: Any, estimator: Any, models: Any, thresholds: Any, softness: float) -> Any:
    if estimator.solver_kernel is None:
        return NotImplemented
    out = np.array(models, order="C")
    how = estimator.sample_size, np.array(thresholds), 1.0, softness
    run_bands(refine_rows, len(out), frozen(points), *how, out, cost=10 * len(points) * len(thresholds))
    return out


@kernel
def _leaders(scores: Any, count: int) -> Any:
    """By insertion, which nearly all rows skip."""
    rows, gains = np.zeros(count, np.int64), np.full(count, -1.0)
    for row in range(len(scores)):
        gain, at = np.rint(64 * scores[row, 0]), count - 1
        if gain > gains[at]:
            while at and gain > gains[at - 1]:
                rows[at], gains[at] = rows[at - 1], gains[at - 1]
                at -= 1
            rows[at], gains[at] = row, gain
    return rows


@kernel
def _finish_round(
    points: Any,
    size: int,
    draws: int,
    count: int,
    models: Any,
    scores: Any,
    solved: int,
    threshold: float,
    keep: int,
    shrinking: Any,
    softness: float,
    best: Any,
) -> None:
    best[11] += count if draws == 1 else solved
    best[12] += count
    if len(models) == 0:
        return
    keep, zero = min(keep, len(models)), np.int64(0)
    rows = _leaders(scores, keep)
    finalists, finals = np.empty((2 * keep, 9)), np.zeros((2 * keep, 2))
    for row in range(2 * keep):
        for i in range(9):
            finalists[row, i] = models[rows[row % keep], i]
    refine_rows(points, size, shrinking, threshold, softness, finalists, zero, keep)
    _score_rows(points, np.int64(size != 4), finalists, threshold, finals, zero, 2 * keep)
    winner = _leaders(finals, zero + 1)[0]
    if finals[winner, 0] > best[9] + 1 / 64:
        for i in range(9):
            best[i] = finalists[winner, i]
        best[9], best[10] = finals[winner, 0], finals[winner, 1]


@kernel
def _try_samples(
    points: Any, plane: Any, key: int, first: int, size: int, threshold: float, start: int, stop: int
) -> Any:
    """The models, their gains, and how many samples gave any."""
    models, slots = solve_samples(points, plane, key, first + start, size, stop - start)
    scores, solved = np.zeros((len(models), 2)), 0
    for i in range(len(slots)):
        solved += i == 0 or size != 7 or slots[i] // 3 != slots[i - 1] // 3
    kind = _SAMPSON if size != 4 else _TRANSFER_GAIN
    _score_rows(points, np.int64(kind), models, threshold, scores, np.int64(0), len(models))
    return models, scores, solved


@kernel
def _search(
    points: Any,
    plane: Any,
    size: int,
    draws: int,
    threshold: float,
    plan: Any,
    effort: Any,
    shrinking: Any,
    best: Any,
) -> Any:
    """Runs rounds until done, or until one is too large for a single thread. `best` is the state."""
    key, confidence, most, least, first, growth, largest, alone = plan
    leniency, keep, softness = effort
    while True:
        drawn, clean = int(best[12]), (max(best[10], least) / len(points)) ** size
        needed = np.inf if clean == 0 else 1.0 if clean >= 1 else math.log1p(-confidence) / math.log1p(-clean)
        batch = min(int(best[13]) * growth, largest) if drawn else first
        count = min(batch, math.ceil(min(max(needed, first), draws * most)) - drawn, most - int(best[11]))
        if count <= 0 or 20 * best[11] > 19 * most:
            return 0
        best[13] = batch
        if count > alone:
            return count
        tried = _try_samples(points, plane, key, drawn, size, leniency * threshold, np.int64(0), count)
        _finish_round(
            points,
            size,
            draws,
            count,
            tried[0],
            tried[1],
            tried[2],
            threshold,
            keep,
            shrinking,
            softness,
            best,
        )


@functools.cache
def _as_array(factors: tuple[float, ...]) -> Any:
    return np.array(factors, np.float64)


def search(points: Any, estimator: Any, threshold: float, plan: Any) -> Any:
    size, effort = estimator.sample_size, plan.effort
    if estimator.solver_kernel is None or (plan.size or size) != size or threshold < _FINEST_THRESHOLD:
        return NotImplemented
    points, plane, shrinking = frozen(points), _plane(estimator), _as_array(effort.shrinking)
    # The model, its gain and inliers, the iterations, the samples drawn and the last round's size.
    best, cost = np.zeros(14), (5 if size == 7 else 2) * size**2 + len(points) // 16
    alone = 2**19 // cost if get_threads() > 1 else 2**40
    how = plan.key, plan.confidence, plan.most, float(plan.least), *plan.rounds, alone
    polish = effort.leniency, effort.candidates, effort.softness
    while count := _search(points, plane, size, estimator.draws, threshold, how, polish, shrinking, best):
        lenient = effort.leniency * threshold
        bands = run_bands(
            _try_samples, count, points, plane, plan.key, int(best[12]), size, lenient, cost=cost
        )
        models, scores, solved = zip(*bands, strict=True)
        tried = count, np.concatenate(models), np.concatenate(scores), sum(solved)
        _finish_round(
            points,
            size,
            estimator.draws,
            *tried,
            threshold,
            effort.candidates,
            shrinking,
            effort.softness,
            best,
        )
    gain, inliers, iterations = best[9:12].tolist()
    return best[None, :9] if gain else None, gain, int(inliers), int(iterations)
