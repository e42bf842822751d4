"""M-estimation, from a start that outliers cannot sway."""

import math

from xpcv._typing import Array, ArrayLike, Rng
from xpcv.backend.arrays import namespace, to_numpy
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.entry import public
from xpcv.fit._estimator import Estimator
from xpcv.fit._least_squares import (
    FIRST_DAMPING,
    Candidate,
    as_weights,
    bounded,
    conclude,
    step_from,
    with_errors,
)
from xpcv.fit._levenberg_marquardt import Step, levenberg_marquardt
from xpcv.fit._losses import LOSSES, MEDIAN_LENGTH, Loss, LossName
from xpcv.fit._problem import ModelLike, Problem, Residual, on_host_if_few, pose_problem
from xpcv.fit._ransac_loop import propose_models, sampling_key
from xpcv.fit._result import Fit
from xpcv.fit._significance import follow_noise, is_significant, noise_options

_STARTS, _ROWS_PER_START = 500, 500
_INLIER_DEVIATIONS = 3.5
# Minorities of these fractions are tested for fitting far better than the median does.
_MINORITIES = (1 / 3, 1 / 5, 1 / 8, 1 / 12)


def _noise(ordered: Array, estimator: Estimator) -> Array:
    """The deviation, by the median of sorted squared residuals without those that a model can make zero."""
    count = ordered.shape[-1]
    median = ordered[..., min((count + estimator.sample_size) // 2, count - 1)]
    return namespace(ordered).maximum(median**0.5 / MEDIAN_LENGTH[estimator.codimension], 1e-12)


def _chance_within(distance: float, noise: float, size: int) -> float:
    """A bound on the chance that Gaussian noise of `size` dimensions puts a row so near any one model."""
    return (distance / noise / math.sqrt(2)) ** size / math.gamma(size / 2 + 1)


def _sharp_minority(ordered: Array, noise: float, estimator: Estimator) -> tuple[int, float] | None:
    """A row of (M, N) sorted squared residuals, and a distance that holds more than `noise` explains."""
    xp, total, free = namespace(ordered), ordered.shape[1], estimator.sample_size
    counts = [min(free + math.ceil(fraction * total), total) for fraction in _MINORITIES]
    quantiles = to_numpy(xp.stack([ordered[:, count - 1] for count in counts]))
    for count, errors in zip(counts, quantiles, strict=True):
        distance = max(math.sqrt(errors.min()), 1e-12)
        if is_significant(count, total, free, _chance_within(distance, noise, estimator.codimension)):
            return int(errors.argmin()), distance
    return None


def _start(problem: Problem, weights: Array, key: int) -> tuple[Array, float]:
    """The model with the least median of squares (Rousseeuw 1984), or a minority's; and the most noise.

    If most rows are outliers, the median is theirs. Then, and only then, one model fits a minority far more
    closely than noise of that median would allow. Several that do are just the rows of a pixel grid.
    """
    xp, estimator = namespace(weights), problem.estimator
    points = problem.points[weights > 0]
    sampled = propose_models(points, estimator, key, 0, _STARTS, estimator.sample_size)
    models = xp.concat([estimator.solve(problem.points[None, ...], weights[None, :]), sampled])
    errors = bounded(
        estimator.squared_residuals(models, points[:: points.shape[0] // _ROWS_PER_START + 1, :])
    )
    ordered = xp.sort(errors, stable=False)
    noises = _noise(ordered, estimator)
    best = int(xp.argmin(noises))
    noise = float(noises[best])
    if estimator.is_builtin and (minority := _sharp_minority(ordered, noise, estimator)):
        row, distance = minority
        options = noise_options(estimator)
        model, measured = follow_noise(points, estimator, models[row : row + 1, :], 2 * distance, options)
        threshold = float(measured)
        others = xp.sort(xp.where(errors[row, :] < (2 * threshold) ** 2, 1e200, errors), stable=False)
        if threshold < noise and not _sharp_minority(others, noise, estimator):
            return model, threshold / options.factor / MEDIAN_LENGTH[estimator.codimension]
    # The least of many medians is low, the more so the fewer the rows.
    return models[best : best + 1, :], noise * (1.2 + 5 / max(ordered.shape[1] - estimator.sample_size, 1))


def _refusal(problem: Problem, fit: Fit, count: int, total: int) -> str | None:
    """Why a fit with `count` inliers is no more than what data with no model would give."""
    estimator, rms = problem.estimator, fit.rms / problem.unit
    if math.isinf(estimator.max_spread):
        return None
    if estimator.fraction_within(rms) > estimator.max_spread**estimator.codimension:
        return f"the best misses by {fit.rms:.3g}, much of their spread; `ransac` bears more outliers"
    chance = estimator.fraction_within(2 * rms)
    if 2 * count < total and not is_significant(count, total, estimator.sample_size, chance):
        return f"the best fits {count} of {total}, which is no better than chance"
    return None


def _fit_robustly(
    points: Array,
    weights: Array,
    problem: Problem,
    loss: Loss,
    noise: float | None,
    max_iterations: int,
    key: int,
) -> Fit:
    xp, problem, estimator = namespace(points), problem._replace(points=points), problem.estimator
    counted = weights > 0
    if (total := int(xp.count_nonzero(counted))) < estimator.min_points:
        return problem.too_few(estimator.min_points, total)
    start, max_noise = _start(problem, weights, key)

    def noise_in(errors: Array) -> float:
        """Were it free to grow, outliers on one side would draw the model away step by step."""
        return noise or min(float(_noise(xp.sort(errors[counted], stable=False), estimator)), max_noise)

    def linearize(found: Candidate) -> tuple[float, Step[Candidate]]:
        model, errors = found
        squared_scale = (loss.tuning * noise_in(errors)) ** 2

        def cost(errors: Array) -> float:
            return squared_scale * float(weights @ loss.value(errors / squared_scale))

        return cost(errors), step_from(problem, model, weights * loss.weight(errors / squared_scale), cost)

    (model, errors), iterations = levenberg_marquardt(
        linearize,
        with_errors(problem, start),
        max_iterations=max_iterations,
        damping=FIRST_DAMPING,
        tolerance=1e-11,
    )
    inliers = counted & (errors <= (_INLIER_DEVIATIONS * noise_in(errors)) ** 2)
    if (count := int(xp.count_nonzero(inliers))) < estimator.sample_size and xp.all(xp.isfinite(model)):
        return problem.failure(f"too few inliers: only {count} lie within the scale", iterations)
    fit = conclude(problem, (model, errors), xp.where(inliers, weights, 0.0), iterations)
    if fit and (reason := _refusal(problem, fit, count, total)):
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
    minority that fits far more closely than the rest, down to about a quarter; `ransac` bears still more.
    It fails if the residuals are much of the data's spread, except in ordinary, "vertical" regression.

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
    run = on_host_if_few(_fit_robustly, points.shape[0]) if problem.estimator.is_builtin else _fit_robustly
    return run(
        points, as_weights(weights, points), problem, function, noise, max_iterations, sampling_key(rng)
    )
