"""M-estimation, from a start that outliers cannot sway."""

import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, Rng
from xpcv.backend.arrays import host_namespace, namespace, to_numpy
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.entry import public
from xpcv.fit._clouds import thinned
from xpcv.fit._estimator import LOCAL_OPTIMIZATION, Estimator, SearchOptions
from xpcv.fit._least_squares import (
    FIRST_DAMPING,
    Candidate,
    Linearization,
    as_weighting,
    as_weights,
    conclude,
    step_from,
    with_errors,
)
from xpcv.fit._levenberg_marquardt import levenberg_marquardt
from xpcv.fit._losses import LOSSES, MEDIAN_LENGTH, LossName
from xpcv.fit._normalization import EXTENT
from xpcv.fit._problem import ModelLike, Problem, Residual, on_host_if_few, pose_problem
from xpcv.fit._ransac_loop import HUGE, propose_models, sampling_key, search, squared_errors
from xpcv.fit._result import Fit
from xpcv.fit._significance import (
    LOG_FALSE_ALARMS,
    follow_noise,
    is_significant,
    log_false_alarms,
    noise_options,
)
from xpcv.fit._weighted import fit_weighted, least_median, solve_weighted, weigh_errors

_MAX_STARTS, _ROWS_PER_START = 500, 500
_INLIER_DEVIATIONS = 3.5
# A minority is sought under this fraction of the majority's noise, among so many rows, with this confidence.
_MINORITY_THRESHOLD, _MINORITY_ROWS, _MINORITY_CONFIDENCE = 1 / 8, 2000, 0.99
_MINORITY_OPTIMIZATION = LOCAL_OPTIMIZATION._replace(leniency=1.0, shrinking=(1.5, 1.0))
_NO_NOISE = 1e-9
# Residuals with a lower kurtosis fill a band evenly (1.8) and have no peak (3), if there are very many.
# Of fewer, it must be this many standard errors below a Gaussian's.
_FLAT_KURTOSIS, _KURTOSIS_ERRORS = 2.4, 1.9
# The odds for an even band that refuse a fit, for each dimension, and their factor for each row of a sample.
# Few points cannot show what their noise is: about one Gaussian set in fifty reaches these odds too.
_BAND_ODDS, _ODDS_PER_ROW, _LAWSON_STEPS = 100.0, 2.0, 20
# An even band is a thick shape only up to this rms, in the data's extent.
_MAX_BAND_RMS = 0.04 * EXTENT
_STARTS_IN_A_BAND = 10_000  # a minority is likely there, and so worth a longer search


class _Minority(NamedTuple):
    """A model, a distance from it, and the logarithm of how many hold as many rows that near by chance."""

    model: Array
    distance: float
    log_alarms: float


def _middle(count: int, estimator: Estimator) -> int:
    """The rank of the median of squared residuals, without those that a model can make zero."""
    return min((count + estimator.sample_size) // 2, count - 1)


def _deviation(median: Array, estimator: Estimator) -> float:
    return max(math.sqrt(float(median)) / MEDIAN_LENGTH[estimator.codimension], 1e-12)


def _sharp_minority(points: Array, estimator: Estimator, noise: float, key: int) -> _Minority | None:
    """The rows near one model that Gaussian `noise` explains least."""
    xp, total, free, size = namespace(points), points.shape[0], estimator.sample_size, estimator.codimension
    if total <= 2 * free:
        return None
    starts = _STARTS_IN_A_BAND if noise > _MAX_BAND_RMS else _MAX_STARTS
    options = SearchOptions(key, _MINORITY_CONFIDENCE, starts, 0, None, _MINORITY_OPTIMIZATION)
    if (model := search(points, estimator, _MINORITY_THRESHOLD * noise, options).model) is None:
        return None
    errors = to_numpy(xp.sort(squared_errors(points, estimator, model, HUGE), stable=False))
    xp, errors = host_namespace, errors[free : (total + free) // 2 + 1] + 1e-24
    # A bound on the chance that the noise puts a row so near any one model, and the count least likely by it.
    chances = (errors / (2 * noise**2)) ** (size / 2) / math.gamma(size / 2 + 1)
    counts = xp.arange(1.0, errors.shape[0] + 1)
    expected = (total - free) * chances
    best = int(xp.where(counts > expected, counts * (xp.log(counts / expected) - 1) + expected, 0).argmax())
    log_alarms = log_false_alarms(free + best + 1, total, free, float(chances[best]))
    return _Minority(model, math.sqrt(errors[best]), log_alarms)


def _stands_out(minority: _Minority | None) -> bool:
    return minority is not None and minority.log_alarms < LOG_FALSE_ALARMS


def _start(problem: Problem, weights: Array, counted: Array | None, key: int) -> tuple[Array, float, float]:
    """The model with the least median of squares (Rousseeuw 1984), or a minority's; and the most noise.

    If most rows are outliers, the median is theirs. Then, and only then, one model fits a minority far more
    closely than noise of that median would allow. Several that do are just the rows of a pixel grid.
    The last result is the log odds for a minority that is too small to follow.
    """
    xp, estimator = namespace(weights), problem.estimator
    points = problem.points if counted is None else problem.points[counted]
    count = min(_MAX_STARTS, 16 * 2**estimator.sample_size)  # one in 2 ** sample_size is clean
    sampled = propose_models(points, estimator, key, 0, count, estimator.sample_size)
    models = xp.concat([solve_weighted(problem.points, estimator, weights), sampled])
    judges = thinned(points, _ROWS_PER_START)
    index, median = least_median(judges, estimator, models, _middle(judges.shape[0], estimator), HUGE)
    best, noise, few = int(index), _deviation(median, estimator), thinned(points, _MINORITY_ROWS)
    minority = (
        _sharp_minority(few, estimator, noise, key) if estimator.is_builtin and noise > _NO_NOISE else None
    )
    suspicion = max(-minority.log_alarms, 0.0) if minority and not _stands_out(minority) else 0.0
    if minority and _stands_out(minority):
        (model, distance, _), options = minority, noise_options(estimator)
        options = options._replace(
            max_threshold=min(options.max_threshold, 2 * distance + options.min_threshold)
        )
        model, measured = follow_noise(few, estimator, model, distance, options)
        threshold = float(measured)
        others = few[squared_errors(few, estimator, model, HUGE) > (2 * threshold) ** 2]
        thinning = (few.shape[0] / max(others.shape[0], 1)) ** (1 / estimator.codimension)
        if threshold < noise and not _stands_out(_sharp_minority(others, estimator, noise / thinning, key)):
            return model, threshold / options.factor / MEDIAN_LENGTH[estimator.codimension], 0.0
    # The least of many medians is low, the more so the fewer the rows.
    return (
        models[best : best + 1, :],
        noise * (1.2 + 5 / max(judges.shape[0] - estimator.sample_size, 1)),
        suspicion,
    )


def _least_reach(problem: Problem, model: Array, inliers: Array) -> float:
    """Nearly the least, over all models, of the inliers' greatest squared residual (Lawson 1961)."""
    xp, estimator, points = namespace(model), problem.estimator, problem.points[inliers]
    weights, errors = xp.ones_like(points[:, 0]), squared_errors(points, estimator, model, HUGE)
    for _step in range(_LAWSON_STEPS):
        weights = weights * xp.sqrt(errors)
        model, errors, _ = fit_weighted(points, estimator, weights := weights / xp.max(weights), model, HUGE)
    return float(xp.max(errors))


def _fills_a_band(problem: Problem, found: Candidate, inliers: Array, suspicion: float) -> bool:
    """Whether residuals spread evenly: with no peak at the model, or with sharp edges.

    The `suspicion` of a minority adds to the log odds of the latter, since either may fall short alone.
    """
    errors, size = found[1][inliers], problem.estimator.codimension
    count, total = errors.shape[0], float(namespace(errors).sum(errors))
    kurtosis = 1 + size * (count * float(errors @ errors) / total**2 - 1)
    error = math.sqrt(8 * (size + 2) / size / count)
    if kurtosis < min(_FLAT_KURTOSIS, 3 * math.exp(-_KURTOSIS_ERRORS * error / 3)):
        return True
    # The likelihood of a row in the narrowest ball that holds them all, over that in their Gaussian.
    spread = 2 * math.e * total / (count * size) / _least_reach(problem, found[0], inliers)
    log_odds = count * (size / 2 * math.log(spread) + math.lgamma(size / 2 + 1))
    return log_odds + suspicion > size * math.log(_BAND_ODDS * _ODDS_PER_ROW**problem.estimator.sample_size)


def _refusal(
    problem: Problem, fit: Fit, found: Candidate, count: int, total: int, suspicion: float
) -> str | None:
    """Why a fit with `count` inliers is no more than what data with no model would give."""
    estimator, rms = problem.estimator, fit.rms / problem.unit
    if math.isinf(estimator.max_spread):
        return None
    if estimator.fraction_within(rms) > estimator.max_spread**estimator.codimension:
        return f"the best misses by {fit.rms:.3g}, much of their spread; `ransac` bears more outliers"
    if rms > _MAX_BAND_RMS and _fills_a_band(problem, found, fit.inliers, suspicion):
        return f"they fill a band evenly, and miss its middle by {fit.rms:.3g}; `ransac` bears more outliers"
    chance = estimator.fraction_within(2 * rms)
    if 2 * count < total and not is_significant(count, total, estimator.sample_size, chance):
        return f"the best fits {count} of {total}, which is no better than chance"
    return None


def _fit_robustly(
    points: Array,
    weights: Array,
    problem: Problem,
    loss: LossName,
    noise: float | None,
    max_iterations: int,
    key: int,
) -> Fit:
    xp, estimator = namespace(points), problem.estimator
    problem, tuning = Problem(estimator, points, problem.normalizations), LOSSES[loss].tuning
    counted = weights > 0
    if (total := int(xp.count_nonzero(counted))) < estimator.min_points:
        return problem.too_few(estimator.min_points, total)
    subset, middle = None if total == points.shape[0] else counted, _middle(total, estimator)
    start, max_noise, suspicion = _start(problem, weights, subset, key)

    def noise_in(errors: Array) -> float:
        """Were it free to grow, outliers on one side would draw the model away step by step."""
        if noise:
            return noise
        ordered = xp.sort(errors if subset is None else errors[subset], stable=False)
        return min(_deviation(ordered[middle], estimator), max_noise)

    def linearize(found: Candidate) -> Linearization:
        model, errors, _ = found
        squared_scale = (tuning * noise_in(errors)) ** 2

        def cost(trial: Candidate) -> float:
            return squared_scale * float(weigh_errors(trial[1], weights, loss, squared_scale, False)[0])

        losses, slopes = weigh_errors(errors, weights, loss, squared_scale, True)
        return squared_scale * float(losses), step_from(problem, model, slopes, cost)

    found, iterations = levenberg_marquardt(
        linearize,
        with_errors(problem, start, weights),
        max_iterations=max_iterations,
        damping=FIRST_DAMPING,
        tolerance=1e-6,
    )
    model, errors, _ = found
    kept = as_weighting(xp.where(errors <= (_INLIER_DEVIATIONS * noise_in(errors)) ** 2, weights, 0.0))
    if (count := kept.rows) < estimator.sample_size and xp.all(xp.isfinite(model)):
        return problem.failure(f"too few inliers: only {count} lie within the scale", iterations)
    fit = conclude(problem, model, kept, float(kept.weights @ errors), iterations)
    if fit and (reason := _refusal(problem, fit, found, count, total, suspicion)):
        return problem.failure(f"no {estimator.name} fits most of the {estimator.noun}: {reason}", iterations)
    return fit


@public
def robust(
    model: ModelLike,
    *data: ArrayLike,
    loss: LossName = "geman_mcclure",
    scale: float | None = None,
    weights: ArrayLike | None = None,
    residual: Residual = "perpendicular",
    max_iterations: int = 100,
    rng: Rng = 0,
) -> Fit:
    """Minimise a loss that outliers cannot dominate, by reweighted least squares.

    It starts from the least median of squares, and so bears up to half outliers. With more, it follows a
    minority that fits far more closely than the rest, as long as chance does not explain it. It fails if
    the residuals are much of the data's spread or fill a wide band evenly, except in ordinary, "vertical"
    regression.

    Parameters
    ----------
    model : class or Model
        A class of `xpcv.geometry`, or your own `Model`.
    data : arrays
        (N, D) points for a shape; the source's and the destination's for a transform or `Fundamental`.
    loss : {"geman_mcclure", "huber", "tukey", "cauchy"}
        The function of each residual that is summed.
    scale : float, optional
        The residual at which the loss levels off. By default it follows the median residual.
    weights : array, shape (N,), optional
        The weight of each row. Rows of weight 0 are left out.
    residual : {"perpendicular", "vertical"}
        For a `Line` or `Plane`: the distance to it, or that along the last axis, as in ordinary regression.
    max_iterations : int
        The most times to reweight.

    Returns
    -------
    fit : Fit
        False, with a `reason`, if it failed.

    Examples
    --------
    >>> from xpcv.geometry import Line
    >>> round(float(robust(Line, [(0, 1), (1, 3), (2, 5), (3, 40), (4, 9)]).model.slope), 6)
    2.0
    """
    problem, function = pose_problem(model, data, residual), LOSSES[choice(loss, "loss", LOSSES)]
    points, max_iterations = problem.points, integer(max_iterations, "max_iterations", least=1)
    noise = None if scale is None else number(scale, "scale", above=0) / problem.unit / function.tuning
    run = on_host_if_few(_fit_robustly, points) if problem.estimator.is_builtin else _fit_robustly
    return run(points, as_weights(weights, points), problem, loss, noise, max_iterations, sampling_key(rng))
