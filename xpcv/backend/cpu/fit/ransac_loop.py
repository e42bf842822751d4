"""Kernels for RANSAC."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.triples import Floats, Number
from xpcv.backend.cpu.fit.samples import solve_samples
from xpcv.backend.cpu.fit.two_views import gather_equations, take_step
from xpcv.backend.models import (
    AFFINE,
    CIRCLE,
    FLAT,
    FUNDAMENTAL,
    HOMOGRAPHY,
    MIN_FLOAT32_THRESHOLD,
    KernelModel,
    LocalOptimization,
)
from xpcv.backend.threads import get_threads, run_bands

_HOMOGRAPHY_SCORE = -1  # for ranking, which needs no count of inliers
_NO_PLANE = frozen(np.zeros(0))
_BLOCK = 1024  # points scored against every model while they are in the cache
_MIN_SHARED_WORK = 2**18  # below this, a round stays on one thread
_ROUNDING = 1e-20  # the squared length of a step that changes nothing


def _solver(estimator: KernelModel) -> tuple[int | None, Floats, float]:
    plane = _NO_PLANE if estimator.plane is None else flat(np.asarray(estimator.plane))
    return estimator.kind, plane, estimator.tolerances.min_area


def has_solver(estimator: KernelModel) -> bool:
    return estimator.kind in (HOMOGRAPHY, FUNDAMENTAL)


def propose_models(
    points: Floats, estimator: KernelModel, key: int, first: int, count: int, size: int
) -> Floats:
    if not has_solver(estimator) or size != estimator.sample_size:
        return NotImplemented
    models, slots = solve_samples(frozen(points), *_solver(estimator), key, first, size, count)
    out = np.full((count * estimator.solutions, 9), np.nan)
    out[slots] = models
    return out


@helper
def squared_residual(
    kind: int, m: NDArray[np.floating], x: Number, y: Number, z: Number, u: Number, v: Number, w: Number
) -> Number:
    """Of one row or a vector of them. A circle's comes as the squared distance to its centre."""
    if kind <= FUNDAMENTAL:
        a, b, c = x * m[0] + (y * m[1] + m[2]), x * m[3] + (y * m[4] + m[5]), x * m[6] + (y * m[7] + m[8])
        if kind == HOMOGRAPHY:
            a, b = a - z * c, b - u * c
            return (a * a + b * b) / (c * c)
        error, c, d = z * a + u * b + c, z * m[0] + u * m[3] + m[6], z * m[1] + u * m[4] + m[7]
        return error * error / (a * a + b * b + c * c + d * d)
    if kind == FLAT:
        a = x * m[0] + y * m[1] + z * m[2] - m[3]
        return a * a
    if kind == CIRCLE:
        return (x - m[0]) * (x - m[0]) + (y - m[1]) * (y - m[1])
    a, b = x * m[0] + y * m[1] + z * m[2] + m[3] - u, x * m[4] + y * m[5] + z * m[6] + m[7] - v
    c = x * m[8] + y * m[9] + z * m[10] + m[11] - w
    return a * a + b * b + c * c


@helper
def _score_block(
    kind: int, m: NDArray[np.float32], block: NDArray[np.float32], size: int, relative: float
) -> tuple[float, float]:
    score = count = simd.splat(np.float32(0), 8)
    for at in range(0, size, 8):
        x, y, z = (
            simd.load(block, at, 8),
            simd.load(block, _BLOCK + at, 8),
            simd.load(block, 2 * _BLOCK + at, 8),
        )
        u, v = simd.load(block, 3 * _BLOCK + at, 8), simd.load(block, 4 * _BLOCK + at, 8)
        squared = squared_residual(kind, m, x, y, z, u, v, simd.load(block, 5 * _BLOCK + at, 8))
        if kind == CIRCLE:
            squared = (simd.sqrt(squared) - m[2]) * (simd.sqrt(squared) - m[2])
        value = 1 - squared * relative
        score += simd.maximum(value, 0)
        count = simd.where(value > 0, count + 1, count)
    return simd.total(score), simd.total(count)


@helper
def _homography_score(m: NDArray[np.float32], block: NDArray[np.float32], size: int, limit: float) -> float:
    """`_score_block` in a quarter fewer instructions."""
    loss = simd.splat(np.float32(0), 8)
    for at in range(0, size, 8):
        x, y = simd.load(block, at, 8), simd.load(block, _BLOCK + at, 8)
        u, v = simd.load(block, 2 * _BLOCK + at, 8), simd.load(block, 3 * _BLOCK + at, 8)
        loss += simd.minimum(squared_residual(HOMOGRAPHY, m, x, y, u, v, x, y), limit)
    return (size + 7) // 8 * 8 - simd.total(loss) / np.float32(limit)


@kernel
def _score_rows(
    points: Floats, kind: int, models: Floats, threshold: float, out: Floats, start: int, stop: int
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
            if kind == FLAT and width == 2:
                m[3] = m[2]
            # Constant kinds give those that matter most loops of their own.
            if kind == _HOMOGRAPHY_SCORE:
                score, count = _homography_score(m, block, size, threshold**2), 0
            elif kind == HOMOGRAPHY:
                score, count = _score_block(HOMOGRAPHY, m, block, size, relative)
            elif kind == FUNDAMENTAL:
                score, count = _score_block(FUNDAMENTAL, m, block, size, relative)
            else:
                score, count = _score_block(max(kind, FLAT), m, block, size, relative)
            out[model, 0] += score
            out[model, 1] += count


def score_models(points: Floats, estimator: KernelModel, models: Floats, threshold: float) -> Floats:
    if estimator.kind is None or threshold < MIN_FLOAT32_THRESHOLD:
        return NotImplemented
    out, kind = np.zeros((len(models), 2)), estimator.kind
    if kind == AFFINE and estimator.dimensions == 2:
        kind = HOMOGRAPHY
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
    points: Floats,
    refiner: tuple[int, int, float, float],
    factors: Floats,
    unit: float,
    softness: float,
    models: Floats,
    start: int,
    stop: int,
) -> None:
    kind, min_inliers, penalty, ridge = refiner
    total, epipolar = len(points), kind == FUNDAMENTAL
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
                if gather_equations(columns, model, epipolar, threshold, softness, sums) >= min_inliers:
                    length = take_step(model, epipolar, sums, penalty, ridge, normal, trial)
                    settled_at = threshold if length < _ROUNDING else 0.0


def refiner_of(estimator: KernelModel) -> tuple[int | None, int, float, float]:
    return estimator.kind, estimator.sample_size, estimator.tolerances.penalty, estimator.tolerances.ridge


def refine_models(
    points: Floats, estimator: KernelModel, models: Floats, thresholds: tuple[float, ...], softness: float
) -> Floats:
    if not has_solver(estimator):
        return NotImplemented
    out = np.array(models, order="C")
    arguments = refiner_of(estimator), np.array(thresholds), 1.0, softness
    run_bands(refine_rows, len(out), frozen(points), *arguments, out, cost=10 * len(points) * len(thresholds))
    return out


@kernel
def _distances(points: Floats, kind: int, model: Floats, out: Floats) -> None:
    for row in range(len(points)):
        x, y, u, v = points[row, 0], points[row, 1], points[row, 2], points[row, 3]
        out[row] = math.sqrt(squared_residual(min(kind, FUNDAMENTAL), model, x, y, u, v, 0.0, 0.0))


def distances_to(points: Floats, estimator: KernelModel, model: Floats) -> Floats:
    if not has_solver(estimator):
        return NotImplemented
    out = np.empty(len(points))
    _distances(frozen(points), estimator.kind, flat(model), out)
    return out


@kernel
def _best_rows(scores: Floats, count: int, resolution: float) -> NDArray[np.int64]:
    """By insertion, which nearly all rows skip."""
    rows, best = np.zeros(count, np.int64), np.full(count, -1.0)
    for row in range(len(scores)):
        score, at = np.rint(scores[row, 0] * (1 / resolution)), count - 1
        if score > best[at]:
            while at and score > best[at - 1]:
                rows[at], best[at] = rows[at - 1], best[at - 1]
                at -= 1
            rows[at], best[at] = row, score
    return rows


@kernel
def _try_samples(
    points: Floats,
    kind: int,
    plane: Floats,
    min_area: float,
    key: int,
    first: int,
    size: int,
    threshold: float,
    start: int,
    stop: int,
) -> tuple[Floats, Floats, int]:
    """The models, their scores, and how many samples gave any."""
    models, slots = solve_samples(points, kind, plane, min_area, key, first + start, size, stop - start)
    scores, solved = np.zeros((len(models), 2)), 0
    for i in range(len(slots)):
        solved += i == 0 or kind == HOMOGRAPHY or len(plane) > 0 or slots[i] // 3 != slots[i - 1] // 3
    ranking = np.int64(_HOMOGRAPHY_SCORE if kind == HOMOGRAPHY else kind)
    _score_rows(points, ranking, models, threshold, scores, np.int64(0), len(models))
    return models, scores, solved


@kernel
def _optimize_locally(
    points: Floats,
    models: Floats,
    scores: Floats,
    solved: int,
    refiner: tuple[int, int, float, float],
    threshold: float,
    candidates: int,
    shrinking: Floats,
    softness: float,
    resolution: float,
    out: Floats,
) -> None:
    """`out` gets the best model, its two scores, and `solved`."""
    out[9], out[10], out[11] = 0, 0, solved
    if len(models) == 0:
        for i in range(9):
            out[i] = np.nan
        return
    count, zero = min(candidates, len(models)), np.int64(0)
    rows = _best_rows(scores, count, resolution)
    finalists, finals = np.empty((2 * count, 9)), np.zeros((2 * count, 2))
    for row in range(2 * count):
        for i in range(9):
            finalists[row, i] = models[rows[row % count], i]
    refine_rows(points, refiner, shrinking, threshold, softness, finalists, zero, count)
    _score_rows(points, refiner[0], finalists, threshold, finals, zero, 2 * count)
    winner = _best_rows(finals, zero + 1, resolution)[0]
    for i in range(9):
        out[i] = finalists[winner, i]
    out[9], out[10] = finals[winner, 0], finals[winner, 1]


@kernel
def _run_round(
    points: Floats,
    count: int,
    kind: int,
    plane: Floats,
    min_area: float,
    key: int,
    first: int,
    size: int,
    lenient: float,
    refiner: tuple[int, int, float, float],
    threshold: float,
    candidates: int,
    shrinking: Floats,
    softness: float,
    resolution: float,
    out: Floats,
) -> None:
    """Both halves in one call, since a small round takes hardly longer than a call."""
    models, scores, solved = _try_samples(
        points, kind, plane, min_area, key, first, size, lenient, np.int64(0), count
    )
    _optimize_locally(
        points, models, scores, solved, refiner, threshold, candidates, shrinking, softness, resolution, out
    )


@functools.cache
def _as_array(factors: tuple[float, ...]) -> Floats:
    return np.array(factors, np.float64)


def run_round(
    points: Floats,
    estimator: KernelModel,
    key: int,
    first: int,
    count: int,
    size: int,
    threshold: float,
    optimization: LocalOptimization,
) -> tuple[Floats, Floats]:
    if not has_solver(estimator) or size != estimator.sample_size or threshold < MIN_FLOAT32_THRESHOLD:
        return NotImplemented
    leniency, candidates, shrinking, softness, resolution = optimization
    points, out = frozen(points), np.empty(12)
    sampling = *_solver(estimator), key, first, size, leniency * threshold
    refitting = refiner_of(estimator), threshold, candidates, _as_array(shrinking), softness, resolution, out
    cost = estimator.solutions * size**2 + len(points) / 32
    if get_threads() == 1 or count * cost < _MIN_SHARED_WORK:
        _run_round(points, count, *sampling, *refitting)
    else:
        models, scores, solved = zip(
            *run_bands(_try_samples, count, points, *sampling, cost=cost), strict=True
        )
        _optimize_locally(points, np.concatenate(models), np.concatenate(scores), sum(solved), *refitting)
    return out[None, :9], out[9:]
