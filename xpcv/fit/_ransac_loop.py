"""The RANSAC loop: hypotheses are drawn, solved, scored and refined in batches."""

import functools
import math
from typing import Any, NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace, to_numpy
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import chunks, gather, generator
from xpcv.fit._estimator import Estimator

_WORD = 2**32 - 1


class Effort(NamedTuple):
    """What becomes of a round's hypotheses. All lengths are multiples of the threshold.

    They are ranked under a lenient threshold, since a model through a few noisy points is rough. The best
    are refitted under shrinking ones.
    """

    leniency: float = 2.0
    candidates: int = 3
    shrinking: tuple[float, ...] = (6.0, 3.0, 1.5, 1.0)
    softness: float = 4.0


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


@op("ransac_loop")
def propose_models(points: Array, estimator: Estimator, key: int, first: int, count: int, size: int) -> Array:
    """The models through samples `first` onward, of `size` rows each."""
    samples = gather(points, draw_samples(points, key, first, count, size))
    if size == estimator.sample_size:
        return estimator.solve_minimal(samples)
    return estimator.solve(samples, namespace(points).ones_like(samples[..., 0]))


@op("ransac_loop")
def score_models(points: Array, estimator: Estimator, models: Array, threshold: float) -> Array:
    """(M, 2): each model's gain, which is Σ max(0, 1 - r² / threshold²) (Torr and Zisserman 2000), and its
    number of inliers."""
    xp, scores = namespace(points), []
    for part in chunks(models.shape[0], points.shape[0], 2**19):
        gains = 1 - estimator.squared_residuals(models[part, :], points) / threshold**2
        count = xp.astype(xp.count_nonzero(gains > 0, axis=1), xp.float64)
        scores.append(xp.stack([xp.sum(xp.where(gains > 0, gains, 0.0), axis=1), count], axis=1))
    return xp.concat(scores)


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


def _leaders(gains: Array, count: int) -> Array:
    """The rows with the most gain. Those that only rounding errors part are ties, won by the earlier."""
    xp = namespace(gains)
    return xp.argsort(-xp.round(64 * gains))[: min(count, gains.shape[0])]


def optimize_locally(
    points: Array, estimator: Estimator, models: Array, threshold: float, effort: Effort
) -> Array:
    """The best of some models and of their refits (Lebeda, Matas and Chum 2012), followed by its scores."""
    xp = namespace(points)
    if effort.shrinking:
        thresholds = tuple(factor * threshold for factor in effort.shrinking)
        models = xp.concat([refine_models(points, estimator, models, thresholds, effort.softness), models])
    scores = score_models(points, estimator, models, threshold)
    return xp.take(xp.concat([models, scores], axis=1), _leaders(scores[:, 0], 1), axis=0)


def _run_round(
    points: Array,
    estimator: Estimator,
    key: int,
    first: int,
    count: int,
    size: int,
    threshold: float,
    effort: Effort,
) -> Array:
    """One row: the best model from some samples, its two scores, and how many samples gave a model."""
    xp = namespace(points)
    models = propose_models(points, estimator, key, first, count, size)
    solved = xp.count_nonzero(xp.any(xp.reshape(xp.isfinite(models[:, 0]), (count, -1)), axis=1))
    gains = score_models(points, estimator, models, effort.leniency * threshold)[:, 0]
    best = optimize_locally(
        points, estimator, xp.take(models, _leaders(gains, effort.candidates), axis=0), threshold, effort
    )
    return xp.concat([best, xp.reshape(xp.astype(xp.asarray(solved), xp.float64), (1, 1))], axis=1)


class Best(NamedTuple):
    """A (1, P) model, or None, with its gain and number of inliers, and the hypotheses it took to find."""

    model: Array | None = None
    gain: float = 0.0
    inliers: int = 0
    iterations: int = 0

    def against(self, model: Array, gain: float, inliers: float) -> "Best":
        return Best(model, gain, round(inliers), self.iterations) if gain > self.gain + 1 / 64 else self


class Plan(NamedTuple):
    """How to search. It need not be sure of finding a model that has fewer than `least` inliers."""

    key: int
    confidence: float
    most: int
    least: float = 0
    size: int | None = None
    effort: Effort = Effort()
    # The samples in the first round, how many times larger each next one is, and the most in any.
    rounds: tuple[int, int, int] = (128, 8, 2**15)


@op("ransac_loop")
def search(points: Array, estimator: Estimator, threshold: float, plan: Plan) -> tuple[Any, ...]:
    """Sample in growing rounds until a better model is unlikely. Returns the fields of a `Best`.

    The host waits once for each round. Where the model rejects samples unsolved, those do not count
    as iterations.
    """
    best, size, batch, drawn = Best(), plan.size or estimator.sample_size, plan.rounds[0], 0
    while True:
        share = max(best.inliers, plan.least) / points.shape[0]
        needed = min(
            max(_samples_needed(size, share, plan.confidence), plan.rounds[0]), estimator.draws * plan.most
        )
        count = min(batch, math.ceil(needed) - drawn, plan.most - best.iterations)
        if count <= 0 or 20 * best.iterations > 19 * plan.most:
            return tuple(best)
        found = _run_round(points, estimator, plan.key, drawn, count, size, threshold, plan.effort)
        gain, inliers, solved = to_numpy(found)[0, -3:].tolist()
        solved = count if estimator.draws == 1 else round(solved)
        best = Best(*best.against(found[:, :-3], gain, inliers)[:3], best.iterations + solved)
        drawn, batch = drawn + count, min(plan.rounds[1] * batch, plan.rounds[2])
