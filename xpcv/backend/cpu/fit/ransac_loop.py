"""Kernels for RANSAC."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.cpu.fit.closed_forms import form_of
from xpcv.backend.cpu.fit.refits import (
    EMPTY,
    TWO_VIEWS,
    as_factors,
    fill_errors,
    refine_rows,
    refiners_of,
    squared_residual,
)
from xpcv.backend.cpu.fit.samples import solve_closed_samples, solve_samples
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
_BLOCK = 1024  # points scored against every model while they are in the cache
_MIN_SHARED_WORK = 2**18  # below this, a round stays on one thread


def _solve(
    points: Floats, estimator: KernelModel, key: int, first: int, count: int
) -> tuple[Floats, NDArray[np.int64]]:
    if estimator.kind not in TWO_VIEWS:
        return solve_closed_samples(points, form_of(estimator), estimator.parameters, key, first, count)
    plane = EMPTY if estimator.plane is None else flat(np.asarray(estimator.plane))
    return solve_samples(
        points, estimator.kind, plane, estimator.tolerances.min_area, key, first, estimator.sample_size, count
    )


def propose_models(
    points: Floats, estimator: KernelModel, key: int, first: int, count: int, size: int
) -> Floats:
    if estimator.kind is None or size != estimator.sample_size:
        return NotImplemented
    models, slots = _solve(frozen(points), estimator, key, first, count)
    out = np.full((count * estimator.solutions, estimator.parameters), np.nan)
    out[slots] = models
    return out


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
    relative, kind = 1 / threshold**2, HOMOGRAPHY if kind == AFFINE and width == 4 else kind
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


def refine_models(
    points: Floats, estimator: KernelModel, models: Floats, thresholds: tuple[float, ...], softness: float
) -> Floats:
    if estimator.kind is None:
        return NotImplemented
    out = np.array(models, order="C")
    arguments = *refiners_of(estimator), np.array(thresholds), 1.0, softness
    run_bands(refine_rows, len(out), frozen(points), *arguments, out, cost=10 * len(points) * len(thresholds))
    return out


def squared_errors(points: Floats, estimator: KernelModel, model: Floats, ceiling: float) -> Floats:
    if estimator.kind is None:
        return NotImplemented
    out = np.empty(len(points))
    fill_errors(frozen(points), estimator.kind, model.flatten(), out)
    return np.fmin(out, ceiling, out=out)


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


def _try_samples(
    points: Floats, estimator: KernelModel, key: int, first: int, threshold: float, start: int, stop: int
) -> tuple[Floats, NDArray[np.int64], Floats]:
    """The models, the samples that gave them, and their scores."""
    models, slots = _solve(points, estimator, key, first + start, stop - start)
    scores, is_projective = np.zeros((len(models), 2)), estimator.kind == HOMOGRAPHY
    _score_rows(
        points,
        _HOMOGRAPHY_SCORE if is_projective else estimator.kind,
        models,
        threshold,
        scores,
        0,
        len(models),
    )
    return models, slots + start * estimator.solutions if start else slots, scores


@kernel
def _shortlist(
    models: Floats,
    slots: NDArray[np.int64],
    scores: Floats,
    solutions: int,
    candidates: int,
    resolution: float,
) -> tuple[Floats, int]:
    """The best models, twice over, and how many samples gave any."""
    count, solved = min(candidates, len(models)), 0
    for i in range(len(slots)):
        solved += i == 0 or solutions == 1 or slots[i] // 3 != slots[i - 1] // 3
    rows, finalists = _best_rows(scores, count, resolution), np.empty((2 * count, models.shape[1]))
    for row in range(2 * count):
        for i in range(models.shape[1]):
            finalists[row, i] = models[rows[row % count], i]
    return finalists, solved


@kernel
def _pick(finalists: Floats, scores: Floats, solved: int, resolution: float, out: Floats) -> None:
    """`out` gets the best model, its two scores, and `solved`."""
    winner, size = _best_rows(scores, np.int64(1), resolution)[0], finalists.shape[1]
    for i in range(size):
        out[i] = finalists[winner, i] if len(finalists) else np.nan
    for i in range(2):
        out[size + i] = scores[winner, i] if len(finalists) else 0.0
    out[size + 2] = solved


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
    if estimator.kind is None or size != estimator.sample_size or threshold < MIN_FLOAT32_THRESHOLD:
        return NotImplemented
    leniency, candidates, shrinking, softness, resolution = optimization
    points, out = frozen(points), np.empty(estimator.parameters + 3)
    sampling, cost = (
        (points, estimator, key, first, leniency * threshold),
        estimator.solutions * size**2 + len(points) / 32,
    )
    if count * cost < _MIN_SHARED_WORK or get_threads() == 1:
        models, slots, scores = _try_samples(*sampling, 0, count)
    else:
        models, slots, scores = map(
            np.concatenate, zip(*run_bands(_try_samples, count, *sampling, cost=cost), strict=True)
        )
    finalists, solved = _shortlist(models, slots, scores, estimator.solutions, candidates, resolution)
    scores = np.zeros((len(finalists), 2))
    refine_rows(
        points,
        *refiners_of(estimator),
        as_factors(shrinking),
        threshold,
        softness,
        finalists,
        0,
        len(finalists) // 2,
    )
    _score_rows(points, estimator.kind, finalists, threshold, scores, 0, len(finalists))
    _pick(finalists, scores, solved, resolution, out)
    return out[None, :-3], out[-3:]
