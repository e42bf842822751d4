"""The RANSAC loop: hypotheses are drawn, solved, scored and refined in batches."""

import functools
import math
from collections.abc import Callable

from xpcv._typing import Array, Rng
from xpcv.backend.arrays import device, is_host, namespace, to_numpy
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.models import LocalOptimization
from xpcv.backend.primitives import chunks, gather, generator
from xpcv.fit._estimator import Estimator, Hypothesis, SearchOptions, Support

_WORD = 2**32 - 1
# Stands for residuals that are not finite, so that they sort last and a weight of 0 removes them.
HUGE = 1e200
# How many times larger each round is than the last, and the most samples in any.
_GROWTH, _MAX_ROUND = 8, 2**15
# Within this fraction of `max_iterations`, another round is not worth its fixed cost.
_NEARLY_DONE = 0.95


def ransac_iterations(sample_size: int, outlier_fraction: float, *, confidence: float = 0.99) -> int:
    """How many samples hold, with probability `confidence`, one that has no outlier.

    Parameters
    ----------
    sample_size : int
        The rows in a sample.
    outlier_fraction : float
        The fraction of the rows that are outliers.
    confidence : float
        The probability wanted, below 1.

    Returns
    -------
    iterations : int
        The number of samples.

    Examples
    --------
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


def as_confidence(value: float) -> float:
    if type(value) is float and 0 < value < 1:
        return value
    if number(value, "confidence", above=0) >= 1:
        raise ValueError(f"confidence must be below 1, got {value}")
    return float(value)


def _samples_needed(size: int, inlier_fraction: float, confidence: float) -> float:
    clean = inlier_fraction**size
    return math.inf if clean == 0 else 1.0 if clean >= 1 else math.log1p(-confidence) / math.log1p(-clean)


@functools.lru_cache(maxsize=64)
def _key_of_seed(seed: int) -> int:
    return int(generator(seed).integers(_WORD))


def sampling_key(rng: Rng) -> int:
    """The 32 bits from which all samples follow."""
    return _key_of_seed(rng) if type(rng) is int else int(generator(rng).integers(_WORD))


def _scramble(word: Array) -> Array:
    """A bijection of 32-bit words, held in int64, that makes counters look random."""
    word = ((word ^ (word >> 15)) * 0x2C1B3C6D) & _WORD
    word = ((word ^ (word >> 12)) * 0x297A2D39) & _WORD
    return word ^ (word >> 15)


def draw_samples(points: Array, key: int, first: int, count: int, size: int) -> Array:
    """Samples `first` onward, as (count, size) distinct row numbers (Floyd's algorithm)."""
    xp, where = namespace(points), device(points)
    stream = _scramble(xp.arange(first, first + count, dtype=xp.int64, device=where)[:, None] ^ key)
    slots = xp.arange(size, dtype=xp.int64, device=where)
    spare = points.shape[0] - size
    rows = (_scramble((stream + slots * 0x9E3779B9) & _WORD) * (slots + (spare + 1))) >> 32
    for slot in range(1, size):
        taken = xp.any(rows[:, :slot] == rows[:, slot : slot + 1], axis=1)
        rows[:, slot] = xp.where(taken, spare + slot, rows[:, slot])
    return rows


@op("ransac_loop")
def propose_models(points: Array, estimator: Estimator, key: int, first: int, count: int, size: int) -> Array:
    """The models through samples `first` onward, of `size` rows each."""
    samples = gather(points, draw_samples(points, key, first, count, size))
    if size == estimator.sample_size:
        return estimator.solve_minimal(samples)
    return estimator.solve(samples, namespace(points).ones_like(samples[..., 0]))


@op("ransac_loop")
def score_errors(errors: Array, threshold: float) -> Array:
    """(M, 2): the MSAC score, Σ max(0, 1 - r² / threshold²) (Torr and Zisserman 2000), and the inliers."""
    xp, terms = namespace(errors), 1 - errors / threshold**2
    count = xp.astype(xp.count_nonzero(terms > 0, axis=1), xp.float64)
    return xp.stack([xp.sum(xp.where(terms > 0, terms, 0.0), axis=1), count], axis=1)


@op("ransac_loop")
def score_models(points: Array, estimator: Estimator, models: Array, threshold: float) -> Array:
    """`score_errors` of each model's squared residuals."""
    parts = chunks(models.shape[0], points.shape[0], 2**16 if is_host(points) else 2**19)
    scores = [score_errors(estimator.squared_residuals(models[part, :], points), threshold) for part in parts]
    return namespace(points).concat(scores)


@op("ransac_loop")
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


@op("ransac_loop")
def squared_errors(points: Array, estimator: Estimator, model: Array, ceiling: float) -> Array:
    """The (N,) squared residuals of a (1, P) model, with `ceiling` for any above it, and for NaN."""
    errors = estimator.squared_residuals(model, points)[0, :]
    return namespace(points).where(errors < ceiling, errors, ceiling)


def distances_to(points: Array, estimator: Estimator, model: Array) -> Array:
    return namespace(points).sqrt(squared_errors(points, estimator, model, HUGE))


def _best_rows(scores: Array, count: int, resolution: float) -> Array:
    """Ties are won by the earlier."""
    xp = namespace(scores)
    return xp.argsort(-xp.round(scores[:, 0] / resolution))[: min(count, scores.shape[0])]


def optimize_locally(
    points: Array, estimator: Estimator, models: Array, threshold: float, optimization: LocalOptimization
) -> tuple[Array, Array]:
    """The best of some models and of their refits (Lebeda, Matas and Chum 2012), and its two scores."""
    xp = namespace(points)
    if thresholds := tuple(factor * threshold for factor in optimization.shrinking):
        refits = refine_models(points, estimator, models, thresholds, optimization.softness)
        models = xp.concat([refits, models])
    scores = score_models(points, estimator, models, threshold)
    best = _best_rows(scores, 1, optimization.resolution)
    return xp.take(models, best, axis=0), xp.take(scores, best, axis=0)[0, :]


@op("ransac_loop")
def run_round(
    points: Array,
    estimator: Estimator,
    key: int,
    first: int,
    count: int,
    size: int,
    threshold: float,
    optimization: LocalOptimization,
) -> tuple[Array, Array]:
    """The best (1, P) model from some samples; and its score, its inliers, and the samples that gave any."""
    xp = namespace(points)
    models = propose_models(points, estimator, key, first, count, size)
    solved = xp.any(xp.reshape(xp.isfinite(models[:, 0]), (count, -1)), axis=1)
    scores = score_models(points, estimator, models, optimization.leniency * threshold)
    models = xp.take(models, _best_rows(scores, optimization.candidates, optimization.resolution), axis=0)
    model, scores = optimize_locally(points, estimator, models, threshold, optimization)
    return model, xp.concat([scores, xp.sum(xp.astype(solved, xp.float64), keepdims=True)])


def search(
    points: Array,
    estimator: Estimator,
    threshold: float,
    options: SearchOptions,
    refit: Callable[[Array, Array], tuple[Support, list[float]]] | None = None,
) -> Hypothesis:
    """Sample in growing rounds until a better model is unlikely, with one sync for each round.

    Samples that the estimator rejects unsolved do not count as iterations. `refit(model, scores)` finds the
    support of each round's winner and fetches it with the scores, which saves a sync after the last round.
    """
    key, confidence, max_iterations, min_inliers, size, optimization = options
    size, max_drawn = size or estimator.sample_size, estimator.draws * max_iterations
    total, drawn, iterations = points.shape[0], 0, 0
    batch = estimator.first_round * (_GROWTH if total < estimator.few_rows else 1)
    best, best_score, best_inliers, best_support = None, 0.0, 0, None
    count = batch if batch < max_iterations else max_iterations
    while count > 0:
        model, scores = run_round(points, estimator, key, drawn, count, size, threshold, optimization)
        support, numbers = refit(model, scores) if refit else (None, to_numpy(scores).tolist())
        score, inliers, solved = numbers
        drawn += count
        iterations += count if estimator.draws == 1 else int(solved)
        if score > best_score + optimization.resolution:
            best, best_score, best_inliers, best_support = model, score, int(inliers), support
        needed = _samples_needed(
            size, (best_inliers if best_inliers > min_inliers else min_inliers) / total, confidence
        )
        if drawn >= needed or iterations > _NEARLY_DONE * max_iterations:
            break
        batch = min(_GROWTH * batch, _MAX_ROUND)
        count = min(batch, math.ceil(min(needed, max_drawn)) - drawn, max_iterations - iterations)
    return Hypothesis(best, best_score, best_inliers, iterations, best_support)
