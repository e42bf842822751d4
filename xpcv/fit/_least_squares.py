"""Least squares, plain and reweighted."""

import math
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, like, namespace
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.entry import public
from xpcv.fit._degeneracy import FLAT_SCENE, explained_by_a_plane, is_too_thin
from xpcv.fit._losses import LOSSES, MEDIAN_LENGTH
from xpcv.fit._problem import Problem, pose_problem
from xpcv.fit._ransac_loop import propose_models, sampling_key
from xpcv.fit._result import Fit
from xpcv.fit._significance import is_significant, share_of_extent

_STARTS, _ROWS_PER_START = 500, 500
_INLIER_DEVIATIONS = 3.5
# The most of the data's extent, in each dimension, that may lie within the residuals' rms. It is below what
# pure clutter gives, which is less for the models that can bend to it.
_VAGUEST = {"flat": 0.7, "circle": 0.33, "transfer": 0.35, "transfer_3d": 0.35, "sampson": 0.1}


def _as_weights(weights: Any, points: Array) -> Array:
    xp = namespace(points)
    if weights is None:
        return xp.ones_like(points[:, 0])
    weights = like(as_array(weights, "weights"), points, xp.float64)
    if weights.shape != points.shape[:1]:
        raise ValueError(f"weights must have shape {points.shape[:1]}, got {weights.shape}")
    if not xp.all(xp.isfinite(weights) & (weights >= 0)):
        raise ValueError("weights must be finite and not negative")
    return weights / xp.maximum(xp.max(weights), 1e-300) if weights.shape[0] else weights


def _errors(problem: Problem, model: Array) -> Array:
    xp, errors = namespace(model), problem.estimator.squared_residuals(model, problem.points)[0, :]
    return xp.where(errors < 1e200, errors, 1e200)


def _mean_square(problem: Problem, model: Array, weights: Array) -> float:
    xp = namespace(model)
    return float(xp.sum(weights * _errors(problem, model)) / xp.sum(weights))


def _descend(problem: Problem, model: Array, weights: Array) -> tuple[Array, int]:
    """Gauss-Newton steps, shortened where they overshoot, until the error stops falling."""
    error, steps = _mean_square(problem, model, weights), 0
    for steps in range(1, 101):  # noqa: B007
        trial = problem.estimator.improve(model, problem.points, weights[None, :])
        for _ in range(6):
            if (lower := _mean_square(problem, trial, weights)) <= error * (1 + 1e-9):
                break
            trial = problem.estimator.restore((model + trial) / 2)
        else:
            break
        model, error, gain = trial, lower, error - lower
        if gain <= 1e-12 * error + 1e-30:
            break
    return model, steps


def _conclude(problem: Problem, model: Array, weights: Array, iterations: int) -> Fit:
    xp, mean_square = namespace(model), _mean_square(problem, model, weights)
    if problem.estimator.residual_kernel == "sampson" and explained_by_a_plane(problem, weights, mean_square):
        return problem.failure(FLAT_SCENE, iterations)
    if not xp.all(xp.isfinite(model)) or is_too_thin(problem, weights, mean_square):
        return problem.degenerate(iterations)
    return problem.success(model[0, :], weights > 0, mean_square, iterations)


@public
def least_squares(model: Any, *data: Any, weights: Any = None, residual: str = "perpendicular") -> Fit:
    """The model with the least weighted sum of squared distances, which are those of `ransac`.

    For a `Line` or `Plane`, "perpendicular" is total least squares, and "vertical" is ordinary least
    squares on the last coordinate. The inliers are the rows with any weight, and `rms` is weighted.

    >>> from xpcv.geometry import Circle
    >>> round(float(least_squares(Circle, [(5, 0), (0, 5), (-3, 4), (3, -4)]).model.radius), 6)
    5.0
    """
    problem = pose_problem(model, data, residual)
    estimator, weights = problem.estimator, _as_weights(weights, problem.points)
    if (count := int(namespace(weights).count_nonzero(weights))) < estimator.least_size:
        return problem.too_few(estimator.least_size, count)
    found, steps = estimator.solve(problem.points[None, ...], weights[None, :]), 0
    if estimator.iterative:
        found, steps = _descend(problem, found, weights)
    return _conclude(problem, found, weights, 1 + steps)


def _middle(errors: Array, free: int) -> Array:
    """The median along the last axis, leaving out the `free` least, which a model can make zero."""
    xp, count = namespace(errors), errors.shape[-1]
    return xp.sort(xp.where(errors < 1e200, errors, 1e200), stable=False)[
        ..., min((count + free) // 2, count - 1)
    ]


def _least_median(problem: Problem, weights: Array, key: int) -> Array:
    """Of the least-squares model and some through samples, that with the least median (Rousseeuw 1984)."""
    xp, estimator = namespace(weights), problem.estimator
    counted = problem.points[weights > 0]
    sampled = propose_models(counted, estimator, key, 0, _STARTS, estimator.sample_size)
    models = xp.concat([estimator.solve(problem.points[None, ...], weights[None, :]), sampled])
    errors = estimator.squared_residuals(models, counted[:: counted.shape[0] // _ROWS_PER_START + 1, :])
    return xp.take(models, xp.argmin(_middle(errors, estimator.sample_size), keepdims=True), axis=0)


def _doubt(problem: Problem, fit: Fit, count: int, total: int) -> str | None:
    """Why a robust fit with `count` inliers is no more than what data with no model would give."""
    estimator, rms = problem.estimator, fit.rms / problem.unit
    if estimator.residual_kernel is None:  # the scale of a user's residuals is unknown
        return None
    if share_of_extent(estimator, rms) > _VAGUEST[estimator.residual_kernel] ** estimator.codimension:
        return f"the best misses by {fit.rms:.3g}, much of their spread; `ransac` bears more outliers"
    chance = share_of_extent(estimator, 2 * rms)
    if 2 * count < total and not is_significant(count, total, estimator.sample_size, chance):
        return f"the best fits {count} of {total}, which is no better than chance"
    return None


@public
def robust(
    model: Any,
    *data: Any,
    loss: str = "geman_mcclure",
    scale: float | None = None,
    weights: Any = None,
    residual: str = "perpendicular",
    max_iterations: int = 100,
    rng: Any = 0,
) -> Fit:
    """Minimise a loss that outliers cannot dominate, by reweighted least squares.

    It starts from the least median of squares, and so bears up to half outliers; `ransac` bears more.
    It fails if the residuals are much of the data's spread, except in ordinary, "vertical" regression.

    Parameters
    ----------
    loss
        "geman_mcclure", "huber", "tukey" or "cauchy".
    scale
        The residual at which the loss levels off. By default it follows the median residual.

    >>> from xpcv.geometry import Line
    >>> round(float(robust(Line, [(0, 1), (1, 3), (2, 5), (3, 40), (4, 9)]).model.slope), 6)
    2.0
    """
    problem, shape = pose_problem(model, data, residual), LOSSES[choice(loss, "loss", LOSSES)]
    xp, estimator = namespace(problem.points), problem.estimator
    weights, most = _as_weights(weights, problem.points), integer(max_iterations, "max_iterations", least=1)
    given = None if scale is None else number(scale, "scale", above=0) / problem.unit / shape.tuning
    if (total := int(xp.count_nonzero(weights))) < estimator.least_size:
        return problem.too_few(estimator.least_size, total)

    def noise_in(errors: Array) -> float:
        middle = math.sqrt(_middle(errors[weights > 0], estimator.sample_size))
        return given or max(middle / MEDIAN_LENGTH[estimator.codimension], 1e-12)

    found = _least_median(problem, weights, sampling_key(rng))
    errors, iterations = _errors(problem, found), 0
    while iterations < most:
        noise, iterations = noise_in(errors), iterations + 1
        relative = (shape.tuning * noise) ** -2
        trial = estimator.improve(found, problem.points, (weights * shape.weight(relative * errors))[None, :])
        after = _errors(problem, trial)
        gain = float(xp.sum(weights * (shape.value(relative * errors) - shape.value(relative * after))))
        if gain >= 0:
            found, errors = trial, after
        if not gain > 1e-12 * total:
            break
    inliers = (weights > 0) & (errors <= (_INLIER_DEVIATIONS * noise_in(errors)) ** 2)
    if (count := int(xp.count_nonzero(inliers))) < estimator.sample_size and xp.all(xp.isfinite(found)):
        return problem.failure(f"too few inliers: only {count} lie within the scale", iterations)
    fit = _conclude(problem, found, xp.where(inliers, weights, 0.0), iterations)
    if fit and residual != "vertical" and (doubt := _doubt(problem, fit, count, total)):
        return problem.failure(f"no {estimator.name} fits most of the {problem.noun}: {doubt}", iterations)
    return fit
