"""The RANSAC loop: hypotheses are drawn, solved, scored and refined in batches."""

import functools
import math
from typing import Any, NamedTuple

from xpcv.backend.arrays import Array, device, namespace, to_numpy
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import chunks, gather, generator
from xpcv.fit.estimator import Estimator

_FIRST_ROUND, _LARGEST_ROUND = 64, 2**15
# The best of each round are refitted to their inliers under thresholds that shrink by these factors.
_CANDIDATES = 4
_SHRINKING = (8.0, 4.0, 2.0, 1.0, 1.0)
_WORD = 2**32 - 1


def ransac_iterations(sample_size: int, outlier_fraction: float, *, confidence: float = 0.99) -> int:
    """How many samples hold, with probability `confidence`, one that has no outlier.

    >>> ransac_iterations(4, 0.5)
    72
    """
    fraction = number(outlier_fraction, "outlier_fraction", least=0, most=1)
    count = _samples_needed(
        integer(sample_size, "sample_size", least=1), 1 - fraction, as_confidence(confidence)
    )
    if math.isinf(count):
        raise ValueError(f"outlier_fraction must leave some inliers to sample, got {fraction:g}")
    return math.ceil(count)


def as_confidence(value: Any) -> float:
    if number(value, "confidence", above=0) >= 1:
        raise ValueError(f"confidence must be below 1, got {value}")
    return float(value)


def _samples_needed(size: int, share: float, confidence: float) -> float:
    clean = share**size
    return math.inf if clean == 0 else 1.0 if clean >= 1 else math.log1p(-confidence) / math.log1p(-clean)


@functools.lru_cache(maxsize=64)
def _key_of_seed(seed: int) -> int:
    return int(generator(seed).integers(_WORD))


def sampling_key(rng: Any) -> int:
    """The 32 bits from which all samples follow."""
    return _key_of_seed(rng) if type(rng) is int else int(generator(rng).integers(_WORD))


def _scramble(word: Array) -> Array:
    """A bijection of 32-bit words, held in int64, that makes counters look random."""
    word = ((word ^ (word >> 15)) * 0x2C1B3C6D) & _WORD
    word = ((word ^ (word >> 12)) * 0x297A2D39) & _WORD
    return word ^ (word >> 15)


def draw_samples(points: Array, key: int, first: int, count: int, size: int) -> Array:
    """Samples `first` onward, as (count, size) distinct row numbers (Floyd's algorithm)."""
    xp, place = namespace(points), device(points)
    stream = _scramble(xp.arange(first, first + count, dtype=xp.int64, device=place)[:, None] ^ key)
    slots = xp.arange(size, dtype=xp.int64, device=place)
    spare = points.shape[0] - size
    rows = (_scramble((stream + slots * 0x9E3779B9) & _WORD) * (slots + (spare + 1))) >> 32
    for slot in range(1, size):
        taken = xp.any(rows[:, :slot] == rows[:, slot : slot + 1], axis=1)
        rows[:, slot] = xp.where(taken, spare + slot, rows[:, slot])
    return rows


@op("consensus")
def propose_models(points: Array, estimator: Estimator, key: int, first: int, count: int, size: int) -> Array:
    """The models through samples `first` onward, of `size` rows each."""
    samples = gather(points, draw_samples(points, key, first, count, size))
    if size == estimator.sample_size:
        return estimator.solve_minimal(samples)
    return estimator.solve(samples, namespace(points).ones_like(samples[..., 0]))


@op("consensus")
def score_models(points: Array, estimator: Estimator, models: Array, threshold: float) -> Array:
    """(M, 2): each model's gain, which is Σ max(0, 1 - r² / threshold²) (Torr and Zisserman 2000), and its
    number of inliers."""
    xp, scores = namespace(points), []
    for part in chunks(models.shape[0], points.shape[0], 2**19):
        gains = 1 - estimator.squared_residuals(models[part, :], points) / threshold**2
        count = xp.astype(xp.count_nonzero(gains > 0, axis=1), xp.float64)
        scores.append(xp.stack([xp.sum(xp.where(gains > 0, gains, 0.0), axis=1), count], axis=1))
    return xp.concat(scores)


@op("consensus")
def refine_models(
    points: Array, estimator: Estimator, models: Array, thresholds: tuple[float, ...], softness: float
) -> Array:
    """Refit to the inliers under each threshold in turn, weighted by 1 / (1 + softness · r² / threshold²).

    A refit that fails changes nothing.
    """
    xp = namespace(points)
    for threshold in thresholds:
        errors = estimator.squared_residuals(models, points) / threshold**2
        weights = xp.where(errors < 1, 1 / (1 + softness * errors), 0.0)
        # A user's solver need not cope with having no inliers.
        enough = xp.count_nonzero(weights, axis=1, keepdims=True) >= estimator.sample_size
        better = estimator.improve(models, points, xp.where(enough, weights, 1.0))
        models = xp.where(enough & xp.all(xp.isfinite(better), axis=1, keepdims=True), better, models)
    return models


def _leaders(models: Array, scores: Array, count: int) -> Array:
    """The best rows. Gains that only rounding errors part are ties, which go to the earlier."""
    xp = namespace(models)
    losses = -xp.round(64 * scores[:, 0])
    best = (
        xp.argsort(losses)[: min(count, models.shape[0])] if count > 1 else xp.argmin(losses, keepdims=True)
    )
    return xp.take(models, best, axis=0)


def optimize_locally(points: Array, estimator: Estimator, models: Array, threshold: float) -> Array:
    """The models refitted (Lebeda, Matas and Chum 2012), and then as they were, in case that is better."""
    thresholds = tuple(factor * threshold for factor in _SHRINKING)
    return namespace(points).concat([refine_models(points, estimator, models, thresholds, 4.0), models])


class Best(NamedTuple):
    """A (1, P) model, or None, with its gain and number of inliers, and the samples it took to find."""

    model: Array | None = None
    gain: float = 0.0
    inliers: int = 0
    iterations: int = 0


def challenge(best: Best, points: Array, estimator: Estimator, models: Array, threshold: float) -> Best:
    """`best`, unless one of `models` beats it. One host sync."""
    scores = to_numpy(score_models(points, estimator, models, threshold)).tolist()
    for row, (gain, inliers) in enumerate(scores):
        if gain > best.gain + 1 / 64:
            best = Best(models[row : row + 1, :], gain, round(inliers), best.iterations)
    return best


class Plan(NamedTuple):
    """How to search. It need not be sure of finding a model that has fewer than `least` inliers."""

    key: int
    confidence: float
    most: int
    least: float = 0
    size: int | None = None
    refine: bool = True


def search(points: Array, estimator: Estimator, threshold: float, plan: Plan) -> Best:
    """Sample in growing rounds until a better model is unlikely. One host sync for each round."""
    best, size, batch = Best(), plan.size or estimator.sample_size, _FIRST_ROUND
    while True:
        share = max(best.inliers, plan.least) / points.shape[0]
        needed = min(max(_samples_needed(size, share, plan.confidence), _FIRST_ROUND), plan.most)
        count = min(batch, math.ceil(needed) - best.iterations)
        if count <= 0:
            return best
        models = propose_models(points, estimator, plan.key, best.iterations, count, size)
        scores = score_models(points, estimator, models, threshold)
        models = _leaders(models, scores, _CANDIDATES if plan.refine else 1)
        if plan.refine:
            models = optimize_locally(points, estimator, models, threshold)
        best = challenge(
            best._replace(iterations=best.iterations + count), points, estimator, models, threshold
        )
        batch = min(4 * batch, _LARGEST_ROUND)
