"""Launchers for RANSAC's rounds."""

from xpcv._typing import Array
from xpcv.backend.arrays import like
from xpcv.backend.cuda.common.launcher import Argument, blocks, empty, launch, zeros
from xpcv.backend.models import MIN_FLOAT32_THRESHOLD, KernelModel, LocalOptimization

THREADS = 256
# Above this, one block is too slow for a model, and many share its points.
MAX_POINTS_PER_BLOCK = 10_000
_PIECE, _MAX_PIECES, _MAX_THRESHOLDS, _SUMS = 2048, 256, 8, 64


def problem(points: Array, estimator: KernelModel) -> tuple[Argument, ...]:
    """The first arguments of every kernel that fits."""
    shape = estimator.variant, estimator.dimensions, estimator.parameters, estimator.sample_size
    return points, points.shape[0], shape, estimator.tolerances


def _solve(
    points: Array, estimator: KernelModel, key: int, first: int, count: int, counter: Array | None
) -> Array:
    out = empty((count * estimator.solutions, estimator.parameters), "float64", points)
    plane = None if estimator.plane is None else like(estimator.plane, points)
    arguments = *problem(points, estimator), plane, estimator.solutions, key, first, count, out, counter
    launch("fit.ransac_loop.solve_samples", blocks(count, 64), 64, *arguments, KIND=estimator.kind)
    return out


def propose_models(
    points: Array, estimator: KernelModel, key: int, first: int, count: int, size: int
) -> Array:
    if estimator.kind is None or size != estimator.sample_size:
        return NotImplemented
    return _solve(points, estimator, key, first, count, None)


def score_models(points: Array, estimator: KernelModel, models: Array, threshold: float) -> Array:
    if estimator.kind is None or threshold < MIN_FLOAT32_THRESHOLD:
        return NotImplemented
    out, grid = empty((models.shape[0], 2), "float64", points), blocks(models.shape[0], THREADS // 32)
    arguments: tuple[Argument, ...] = (
        points,
        points.shape[0],
        estimator.dimensions,
        models,
        *models.shape,
        threshold**-2,
    )
    launch("fit.ransac_loop.score_rows", grid, THREADS, *arguments, out, KIND=estimator.kind)
    return out


def refine_models(
    points: Array, estimator: KernelModel, models: Array, thresholds: tuple[float, ...], softness: float
) -> Array:
    if estimator.kind is None or not 0 < len(thresholds) <= _MAX_THRESHOLDS:
        return NotImplemented
    out, count = empty(models.shape, "float64", points), models.shape[0]
    if points.shape[0] <= MAX_POINTS_PER_BLOCK:
        arguments = *problem(points, estimator), models, thresholds, len(thresholds), softness
        launch("fit.ransac_loop.refine_whole", count, THREADS, *arguments, out, KIND=estimator.kind)
        return out
    grid = min(blocks(points.shape[0], _PIECE), _MAX_PIECES), count
    pieces, counters = empty((*grid, _SUMS), "float64", points), zeros(count, "uint32", points)
    for step, threshold in enumerate(thresholds):
        arguments = (
            *problem(points, estimator),
            out if step else models,
            threshold,
            softness,
            pieces,
            counters,
        )
        launch("fit.ransac_loop.refine_in_pieces", grid, THREADS, *arguments, out, KIND=estimator.kind)
    return out


def run_round(
    points: Array,
    estimator: KernelModel,
    key: int,
    first: int,
    count: int,
    size: int,
    threshold: float,
    optimization: LocalOptimization,
) -> tuple[Array, Array]:
    if estimator.kind is None or size != estimator.sample_size or points.shape[0] > MAX_POINTS_PER_BLOCK:
        return NotImplemented
    leniency, candidates, shrinking, softness, resolution = optimization
    counter = empty(1, "uint32", points)
    models = _solve(points, estimator, key, first, count, counter)
    scores = score_models(points, estimator, models, leniency * threshold)
    if scores is NotImplemented:
        return NotImplemented
    candidates = min(candidates, models.shape[0])
    finalists = empty((2 * candidates, 2 + estimator.parameters), "float64", points)
    best = empty((1, estimator.parameters), "float64", points), empty(3, "float64", points)
    hypotheses = models, scores, models.shape[0], estimator.solutions
    options = threshold, shrinking, len(shrinking), softness, resolution
    arguments = *problem(points, estimator), *hypotheses, *options, finalists, counter, *best
    launch("fit.ransac_loop.optimize_locally", candidates, THREADS, *arguments, KIND=estimator.kind)
    return best
