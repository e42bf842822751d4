"""RANSAC (Fischler and Bolles 1981), for any model."""

import dataclasses
import functools
import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, Rng
from xpcv.backend.arrays import device, is_host, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.entry import public
from xpcv.backend.models import HOMOGRAPHY, LocalOptimization
from xpcv.backend.primitives import gather, scatter, true_positions
from xpcv.fit._clouds import thinned
from xpcv.fit._estimator import SearchOptions
from xpcv.fit._normalization import EXTENT
from xpcv.fit._problem import ModelLike, Problem, Residual, pose_problem
from xpcv.fit._ransac_loop import HUGE, as_confidence, sampling_key, search, squared_errors
from xpcv.fit._result import Fit
from xpcv.fit._significance import beats_chance, find_support, follow_noise, noise_options

# The search looks at this many rows, which show any model that sampling could find. Refits take all.
_MAX_SEARCHED = 20_000
# A default threshold in pixels assumes that the matches are at least this many pixels wide.
_MIN_PIXELS = 100
# A threshold that follows the noise starts here, and then here: among dense outliers, only a narrow band
# tells a sharp shape from chance.
_FIRST_THRESHOLDS = (0.02 * EXTENT, 0.004 * EXTENT)
# The tails of a model's noise reach this many thresholds, or this many times its rms if that is less.
_TAIL_THRESHOLDS, _TAIL_DEVIATIONS = 2.0, 8.0
# A search that expects fewer samples without an outlier also seeks a rival, so many thresholds away and with
# this fraction of the support.
_MIN_CLEAN_SAMPLES, _RIVAL_THRESHOLDS, _LIKE_SUPPORT = 3.0, 8.0, 0.65


class _Outcome(NamedTuple):
    """A fit and, if it stands, its normalised (1, P) model and threshold, and the number of inliers."""

    fit: Fit
    model: Array | None = None
    threshold: float = 0.0
    size: float = 0.0


def _run_at(problem: Problem, threshold: float, follows_noise: bool, options: SearchOptions) -> _Outcome:
    estimator, points, total = problem.estimator, problem.points, problem.points.shape[0]
    needed = estimator.sample_size + 1  # since any sample fits
    if options.sample_size or options.min_inliers:
        needed = max(needed, options.sample_size or 0, int(options.min_inliers))
    if total < needed:
        return _Outcome(problem.too_few(needed, total))

    searched, search_options, refit = points, options, None
    if total > _MAX_SEARCHED:
        searched = thinned(points, _MAX_SEARCHED)
        search_options = options._replace(min_inliers=options.min_inliers * _MAX_SEARCHED / total)
    elif not is_host(points) and estimator.kind is not None and not follows_noise:
        refit = functools.partial(find_support, points, estimator, threshold)  # cheaper than a later sync
    best = search(searched, estimator, threshold, search_options, refit)
    iterations = best.iterations
    resolved = estimator.resolve_degeneracy(searched, best, threshold, search_options)
    if isinstance(resolved, str):
        return _Outcome(problem.failure(resolved, iterations))
    if (model := resolved.model) is None:
        return _Outcome(problem.degenerate(iterations))

    if follows_noise:
        model, measured = follow_noise(searched, estimator, model, threshold, noise_options(estimator))
        threshold = float(measured)
    support = resolved.support or find_support(points, estimator, threshold, model)[0]
    too_few = support.size < (options.min_inliers or 1)
    if too_few or not beats_chance(estimator, support, threshold):
        found = f"the best {estimator.name} fits {support.size:.0f} of {total} {estimator.noun}"
        if too_few:
            return _Outcome(problem.failure(f"too few inliers: {found}, and {needed} are needed", iterations))
        return _Outcome(problem.failure(f"{found}, which is no better than chance", iterations))
    if estimator.is_degenerate(points, support, threshold, options):
        return _Outcome(problem.degenerate(iterations))
    fit = problem.success(support.parameters, support.inliers, support.squares / support.size, iterations)
    return _Outcome(fit, support.model, threshold, support.size)


def _rival(problem: Problem, found: _Outcome, options: SearchOptions) -> int:
    """The inliers of another homography with like support, if the search may well have missed one.

    So few matches agree by accident too, as on a repeated pattern, and the best that was met is then luck.
    """
    estimator, points = problem.estimator, problem.points
    if estimator.kind != HOMOGRAPHY or found.model is None:
        return 0
    clean = (found.size / points.shape[0]) ** estimator.sample_size
    if clean * estimator.draws * options.max_iterations > _MIN_CLEAN_SAMPLES:
        return 0
    is_far = squared_errors(points, estimator, found.model, HUGE) > (_RIVAL_THRESHOLDS * found.threshold) ** 2
    others = thinned(gather(points, true_positions(is_far)), _MAX_SEARCHED)
    count = search(others, estimator, found.threshold, options).inliers if others.shape[0] > found.size else 0
    return count if count >= _LIKE_SUPPORT * found.size else 0


def _run(problem: Problem, threshold: float | None, options: SearchOptions) -> _Outcome:
    if threshold is not None:
        threshold = max(number(threshold, "threshold", above=0) / problem.unit, 1e-100)
        return _run_at(problem, threshold, False, options)
    if not problem.estimator.is_builtin:
        raise ValueError("a model of your own needs threshold=, the largest residual of an inlier")
    if pixels := problem.estimator.threshold_in_pixels:
        return _run_at(problem, pixels * min(1 / problem.unit, EXTENT / _MIN_PIXELS), False, options)
    wide, narrow = _FIRST_THRESHOLDS
    first = _run_at(problem, wide, True, options)
    return second if not first.fit and (second := _run_at(problem, narrow, True, options)).fit else first


def fit_problem(problem: Problem, threshold: float, key: int, optimization: LocalOptimization) -> Fit:
    """RANSAC with its default effort, for another topic's estimator."""
    return _run(problem, threshold, SearchOptions(key, 0.999, 10000, optimization=optimization)).fit


@functools.lru_cache(maxsize=64)
def _checked_options(
    least: int,
    confidence: float,
    max_iterations: int,
    min_inliers: int | None,
    sample_size: int | None,
    rng: Rng,
) -> SearchOptions:
    if sample_size is not None:
        sample_size = integer(sample_size, "sample_size", least=least, most=1000)
    max_iterations = integer(max_iterations, "max_iterations", least=1, most=10**9)
    min_inliers = 0 if min_inliers is None else integer(min_inliers, "min_inliers")
    return SearchOptions(
        sampling_key(rng), as_confidence(confidence), max_iterations, min_inliers, sample_size
    )


def _options(
    problem: Problem,
    confidence: float,
    max_iterations: int,
    min_inliers: int | None,
    sample_size: int | None,
    rng: Rng,
) -> SearchOptions:
    is_plain = (
        type(rng) is type(max_iterations) is int
        and type(confidence) is float
        and min_inliers is sample_size is None
    )
    check = _checked_options if is_plain else _checked_options.__wrapped__
    return check(problem.estimator.sample_size, confidence, max_iterations, min_inliers, sample_size, rng)


@public
def ransac(
    model: ModelLike,
    *data: ArrayLike,
    threshold: float | None = None,
    confidence: float = 0.999,
    max_iterations: int = 10000,
    min_inliers: int | None = None,
    sample_size: int | None = None,
    residual: Residual = "perpendicular",
    rng: Rng = 0,
) -> Fit:
    """The model that the most points or matches agree with, refitted to them.

    The fit fails if its support is no better than chance, or does not determine it: collinear matches for
    a homography, or a flat scene for a fundamental matrix.

    Parameters
    ----------
    model : class or Model
        A class of `xpcv.geometry`, or your own `Model`.
    data : arrays
        (N, D) points for a shape; the source's and the destination's for a transform or `Fundamental`.
    threshold : float, optional
        An inlier's greatest distance: to the shape, from its match after the transform, or Sampson's. By
        default 3 pixels for 2-D transforms and 1 for `Fundamental`; otherwise measured from the noise.
    confidence : float
        Sampling stops once a better model would have been found with this probability.
    max_iterations : int
        The most samples to solve.
    min_inliers : int, optional
        A fit fails with fewer.
    sample_size : int, optional
        The rows in a sample; by default the fewest that determine the model.
    residual : {"perpendicular", "vertical"}
        For a `Line` or `Plane`: the distance to it, or that along the last axis, as in ordinary regression.

    Returns
    -------
    fit : Fit
        False, with a `reason`, if it failed.

    Examples
    --------
    >>> from xpcv.geometry import Line
    >>> found = ransac(Line, [(0, 1), (1, 3), (2, 5), (3, 0), (4, 9), (5, 11)], threshold=0.1)
    >>> round(float(found.model.slope), 6), found.inliers.tolist()
    (2.0, [True, True, True, False, True, True])
    """
    problem = pose_problem(model, data, residual)
    options = _options(problem, confidence, max_iterations, min_inliers, sample_size, rng)
    found = _run(problem, threshold, options)
    if count := _rival(problem, found, options):
        reason = f"contradictory models have like support: {found.size:.0f} and {count} of the matches"
        return problem.failure(f"{reason}; `ransac_many` gives each", found.fit.iterations)
    return found.fit


@public
def ransac_many(
    model: ModelLike,
    *data: ArrayLike,
    count: int | None = None,
    threshold: float | None = None,
    confidence: float = 0.999,
    max_iterations: int = 10000,
    min_inliers: int | None = None,
    sample_size: int | None = None,
    residual: Residual = "perpendicular",
    rng: Rng = 0,
) -> list[Fit]:
    """Up to `count` models, each by `ransac` among the rows that the earlier ones left, until one fails.

    A model whose inliers are mostly the tails of earlier ones' noise is left out.

    Parameters
    ----------
    model : class or Model
        A class of `xpcv.geometry`, or your own `Model`.
    data : arrays
        (N, D) points for a shape; the source's and the destination's for a transform or `Fundamental`.
    count : int, optional
        The most models to find.
    threshold : float, optional
        An inlier's greatest distance: to the shape, from its match after the transform, or Sampson's. By
        default 3 pixels for 2-D transforms and 1 for `Fundamental`; otherwise measured from the noise.
    confidence : float
        Sampling stops once a better model would have been found with this probability.
    max_iterations : int
        The most samples to solve.
    min_inliers : int, optional
        A fit fails with fewer.
    sample_size : int, optional
        The rows in a sample; by default the fewest that determine the model.
    residual : {"perpendicular", "vertical"}
        For a `Line` or `Plane`: the distance to it, or that along the last axis, as in ordinary regression.

    Returns
    -------
    fits : list of Fit
        The fits that succeeded, in the order found. No row is an inlier of two.

    Examples
    --------
    >>> from xpcv.geometry import Line
    >>> corner = [(x, 0) for x in range(9)] + [(0, y) for y in range(1, 7)]
    >>> [int(found.inliers.sum()) for found in ransac_many(Line, corner, threshold=0.1)]
    [9, 6]
    """
    problem = pose_problem(model, data, residual)
    xp, points = namespace(problem.points), problem.points
    options = _options(problem, confidence, max_iterations, min_inliers, sample_size, rng)
    max_count = math.inf if count is None else integer(count, "count")
    rows = xp.arange(points.shape[0], device=device(points))
    in_tails = xp.zeros(points.shape[0], dtype=xp.bool, device=device(points))
    fits: list[Fit] = []
    while len(fits) < max_count:
        found, parameters, radius, _ = _run(problem._replace(points=gather(points, rows)), threshold, options)
        if parameters is None:
            break
        inliers = scatter(xp.zeros_like(in_tails), rows, found.inliers, "set")
        if not fits or 2 * xp.count_nonzero(inliers & in_tails) <= xp.count_nonzero(inliers):
            fits.append(dataclasses.replace(found, inliers=inliers))
        if len(fits) < max_count:
            radius = min(_TAIL_THRESHOLDS * radius, _TAIL_DEVIATIONS * found.rms / problem.unit)
            in_tails |= problem.estimator.squared_residuals(parameters, points)[0, :] < radius**2
            rows = gather(rows, true_positions(~found.inliers))
    return fits
