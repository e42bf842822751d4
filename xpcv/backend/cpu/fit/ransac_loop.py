"""Kernels for RANSAC."""

import functools
import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import as_kernel, flat, frozen, helper, kernel, owned, routine
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.cpu.fit.closed_forms import Form
from xpcv.backend.cpu.fit.refits import (
    EMPTY,
    Refiner,
    fill_errors,
    refine_rows,
    refiners_of,
    sampson_error,
    spatial_error,
    transfer_error,
)
from xpcv.backend.cpu.fit.samples import (
    solve_closed_samples,
    solve_epipolar_samples,
    solve_homography_samples,
)
from xpcv.backend.cpu.fit.two_views import eight_matches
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

# The kind, the parameters, the sample size, the least area and the key.
Sampling: TypeAlias = tuple[int, int, int, float, int]
Settings: TypeAlias = tuple[Refiner | None, Form | None, Sampling, Floats, Floats]

_HOMOGRAPHY_SCORE = -1  # for ranking, which needs no count of inliers
_UNTRIED, _NO_ROW = np.zeros((0, 0)), np.zeros(0)
_BLOCK = 1024  # points scored against every model while they are in the cache
_MIN_SHARED_WORK = 2**18  # below this, a round stays on one thread


@functools.lru_cache(maxsize=64)
def _settings(estimator: KernelModel, key: int, optimization: LocalOptimization | None) -> Settings:
    e, packed = estimator, _NO_ROW
    if optimization:
        leniency, candidates, shrinking, softness, resolution = optimization
        packed = np.array([leniency, candidates, softness, resolution, *shrinking], np.float64)
    plane = EMPTY if e.plane is None else flat(np.asarray(e.plane))
    return (
        *refiners_of(e),
        (e.kind or 0, e.parameters, e.sample_size, e.tolerances.min_area, key),
        plane,
        packed,
    )


def propose_models(
    points: Floats, estimator: KernelModel, key: int, first: int, count: int, size: int
) -> Floats:
    if estimator.kind is None or size != estimator.sample_size:
        return NotImplemented
    return _try_in_bands(owned(points), estimator, _settings(estimator, key, None), first, count, 0.0, 0.0)[
        :, :-1
    ]


@helper
def _score_block(
    kind: int, m: NDArray[np.float32], block: NDArray[np.float32], size: int, relative: float
) -> tuple[float, float]:
    score = count = simd.splat(np.float32(0), 16)
    for at in range(0, size, 16):
        x, y = simd.load(block, at, 16), simd.load(block, _BLOCK + at, 16)
        z, u = simd.load(block, 2 * _BLOCK + at, 16), simd.load(block, 3 * _BLOCK + at, 16)
        if kind == HOMOGRAPHY:
            squared = transfer_error(m, x, y, z, u)
        elif kind == FUNDAMENTAL:
            squared = sampson_error(m, x, y, z, u)
        elif kind == AFFINE:
            to = u, simd.load(block, 4 * _BLOCK + at, 16), simd.load(block, 5 * _BLOCK + at, 16)
            squared = spatial_error(m, x, y, z, to)
        else:
            x, y = (x - m[0], y - m[1]) if kind == CIRCLE else (x * m[0], y * m[1])
            offset = simd.sqrt(x * x + y * y) - m[2] if kind == CIRCLE else x + y + z * m[2] - m[3]
            squared = offset * offset
        value = 1 - squared * relative
        score += simd.maximum(value, 0)
        count = simd.where(value > 0, count + 1, count)
    return simd.total(score), simd.total(count)


@helper
def _homography_score(m: NDArray[np.float32], block: NDArray[np.float32], size: int, limit: float) -> float:
    """`_score_block` in a quarter fewer instructions."""
    loss = simd.splat(np.float32(0), 16)
    for at in range(0, size, 16):
        x, y = simd.load(block, at, 16), simd.load(block, _BLOCK + at, 16)
        u, v = simd.load(block, 2 * _BLOCK + at, 16), simd.load(block, 3 * _BLOCK + at, 16)
        loss += simd.minimum(transfer_error(m, x, y, u, v), limit)
    return (size + 15) // 16 * 16 - simd.total(loss) / np.float32(limit)


@routine
def _score_rows(
    points: Floats, kind: int, models: Floats, threshold: float, out: Floats, start: int, stop: int
) -> None:
    total, width = points.shape
    buffer, m = np.empty(6 * _BLOCK + 16, np.float32), np.zeros(16, np.float32)
    block = buffer[to_cache_line(buffer) :]
    relative, kind = 1 / threshold**2, HOMOGRAPHY if kind == AFFINE and width == 4 else kind
    for first in range(0, total, _BLOCK):
        size = min(_BLOCK, total - first)
        whole = size // 8 * 8 if width == 4 else 0
        for row in range(0, whole, 8):
            x, y, u, v = eight_matches(points, first + row)
            simd.store(block, row, x)
            simd.store(block, _BLOCK + row, y)
            simd.store(block, 2 * _BLOCK + row, u)
            simd.store(block, 3 * _BLOCK + row, v)
        for column in range(max(width, 3)):
            for row in range(whole, size):
                block[column * _BLOCK + row] = points[first + row, column] if column < width else 0
            for row in range(size, -(-size // 16) * 16):
                block[column * _BLOCK + row] = np.nan
        for model in range(start, stop):
            if math.isnan(models[model, 0]):
                continue
            whole = models.shape[1] // 8 * 8
            for i in range(0, whole, 8):
                simd.store(m, i, simd.load(models, model * models.shape[1] + i, 8))
            for i in range(whole, models.shape[1]):
                m[i] = models[model, i]
            if kind == FLAT and width == 2:
                m[3] = m[2]
            # Constant kinds give those that matter most loops of their own.
            if kind == _HOMOGRAPHY_SCORE:
                score, count = _homography_score(m, block, size, threshold**2), 0
            elif kind == FUNDAMENTAL:
                score, count = _score_block(np.int64(FUNDAMENTAL), m, block, size, relative)
            else:
                score, count = _score_block(kind, m, block, size, relative)
            out[model, 0] += score
            out[model, 1] += count


@kernel
def _sum_terms(errors: Floats, relative: float, out: Floats) -> None:
    size = errors.shape[1]
    for row in range(len(errors)):
        scores = counts = simd.splat(0.0, 4)
        for at in range(row * size, row * size + size - 3, 4):
            terms = 1 - simd.load(errors, at, 4) * relative
            scores, counts = (
                simd.where(terms > 0, scores + terms, scores),
                simd.where(terms > 0, counts + 1, counts),
            )
        out[row, 0], out[row, 1] = simd.total(scores), simd.total(counts)
        for i in range(size // 4 * 4, size):
            term = 1 - errors[row, i] * relative
            if term > 0:
                out[row, 0] += term
                out[row, 1] += 1


def score_errors(errors: Floats, threshold: float) -> Floats:
    out = np.empty((len(errors), 2))
    _sum_terms(frozen(errors, np.float64), 1 / threshold**2, out)
    return out


_score_kernel, _refine_kernel, _errors_kernel = map(as_kernel, (_score_rows, refine_rows, fill_errors))


def score_models(points: Floats, estimator: KernelModel, models: Floats, threshold: float) -> Floats:
    if estimator.kind is None or threshold < MIN_FLOAT32_THRESHOLD:
        return NotImplemented
    out, kind = np.zeros((len(models), 2)), estimator.kind
    run_bands(
        _score_kernel,
        len(models),
        owned(points),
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
    run_bands(
        _refine_kernel, len(out), owned(points), *arguments, out, cost=10 * len(points) * len(thresholds)
    )
    return out


def squared_errors(points: Floats, estimator: KernelModel, model: Floats, ceiling: float) -> Floats:
    if estimator.kind is None:
        return NotImplemented
    out = np.empty(len(points))
    _errors_kernel(owned(points), estimator.kind, model.flatten(), ceiling, out)
    return out


@routine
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


@routine
def _try_samples(
    points: Floats,
    refiner: Refiner | None,
    form: Form | None,
    sampling: Sampling,
    plane: Floats,
    first: int,
    threshold: float,
    start: int,
    stop: int,
) -> tuple[Floats, NDArray[np.int64], Floats]:
    """The models, their places among all that might have been, and under a threshold their scores."""
    kind, parameters, size, min_area, key = sampling
    if refiner is not None:
        if kind == HOMOGRAPHY:
            models, slots = solve_homography_samples(points, min_area, key, first + start, stop - start)
        else:
            models, slots = solve_epipolar_samples(
                points, plane, min_area, key, first + start, size, stop - start
            )
    if form is not None:
        models, slots = solve_closed_samples(points, form, parameters, key, first + start, stop - start)
    scores, ranking = (
        np.zeros((len(models), 2)),
        np.int64(_HOMOGRAPHY_SCORE if points.shape[1] == 4 and kind != FUNDAMENTAL else kind),
    )
    if threshold:
        _score_rows(points, ranking, models, threshold, scores, np.int64(0), len(models))
    return models, slots, scores


@kernel
def _round(
    points: Floats,
    refiner: Refiner | None,
    form: Form | None,
    sampling: Sampling,
    plane: Floats,
    optimization: Floats,
    first: int,
    threshold: float,
    tried: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Try some samples, and give `out` the best model, its two scores, and how many samples gave any.

    Threads share a large round: without `out`, each model and its score go to their row of `tried`, and
    without samples they come from there.
    """
    zero, (kind, size) = np.int64(0), sampling[:2]
    each = 3 if kind == FUNDAMENTAL and len(plane) == 0 else 1
    if stop > start:
        lenient = threshold * optimization[0] if threshold else 0.0
        models, slots, scores = _try_samples(
            points, refiner, form, sampling, plane, first, lenient, start, stop
        )
        if len(out) == 0:
            for row in range(len(models)):
                for i in range(size + 1):
                    tried[each * start + slots[row], i] = models[row, i] if i < size else scores[row, 0]
            return
    else:
        models, slots = np.empty((len(tried), size)), np.empty(len(tried), np.int64)
        scores, found = np.empty((len(tried), 2)), 0
        for row in range(len(tried)):
            for i in range(size):
                models[found, i] = tried[row, i]
            scores[found, 0], slots[found] = tried[row, size], row
            found += tried[row, size] >= 0
        models, slots, scores = models[:found], slots[:found], scores[:found]
    candidates, softness, resolution = int(optimization[1]), optimization[2], optimization[3]
    for i in range(len(out)):
        out[i] = np.nan if i < size else 0.0
    for i in range(len(slots)):
        out[-1] += i == 0 or each == 1 or slots[i] // 3 != slots[i - 1] // 3
    kept = min(candidates, len(models))
    if kept:
        rows, finalists, finals = (
            _best_rows(scores, kept, resolution),
            np.empty((2 * kept, size)),
            np.zeros((2 * kept, 2)),
        )
        for row in range(2 * kept):
            for i in range(size):
                finalists[row, i] = models[rows[row % kept], i]
        refine_rows(points, refiner, form, optimization[4:], threshold, softness, finalists, zero, kept)
        _score_rows(points, kind, finalists, threshold, finals, zero, 2 * kept)
        winner = _best_rows(finals, zero + 1, resolution)[0]
        for i in range(size):
            out[i] = finalists[winner, i]
        out[size], out[size + 1] = finals[winner, 0], finals[winner, 1]


def _try_in_bands(
    points: Floats,
    estimator: KernelModel,
    settings: Settings,
    first: int,
    count: int,
    threshold: float,
    cost: float,
) -> Floats:
    tried = np.full((count * estimator.solutions, estimator.parameters + 1), np.nan)
    run_bands(_round, count, points, *settings, first, threshold, tried, _NO_ROW, cost=cost)
    return tried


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
    points, out, tried = owned(points), np.empty(estimator.parameters + 3), _UNTRIED
    refiner, form, sampling, plane, packed = settings = _settings(estimator, key, optimization)
    cost = estimator.solutions * size * size + len(points) / 32
    if count * cost >= _MIN_SHARED_WORK and get_threads() > 1:
        tried, count = _try_in_bands(points, estimator, settings, first, count, threshold, cost), 0
    _round(points, refiner, form, sampling, plane, packed, first, threshold, tried, out, 0, count)
    return out[None, :-3], out[-3:]
