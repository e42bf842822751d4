"""Weighted least squares."""

import math
from collections.abc import Callable
from typing import cast

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, is_host, like, namespace, to_numpy
from xpcv.backend.entry import public
from xpcv.fit._estimator import Weighting
from xpcv.fit._flats import plain_line
from xpcv.fit._levenberg_marquardt import Step, levenberg_marquardt
from xpcv.fit._problem import HOST_ARRAY, HOST_FLOAT, ModelLike, Problem, Residual, pose_problem
from xpcv.fit._ransac_loop import HUGE, squared_errors
from xpcv.fit._result import Fit
from xpcv.fit._weighted import fit_weighted
from xpcv.geometry import Line

# A (1, P) model with its (N,) squared residuals, and their sum under the weights that it was fitted with.
Candidate = tuple[Array, Array, Array]
_Trial = tuple[Candidate, float]
Linearization = tuple[float, Step[Candidate]]
# Estimators' own steps seldom overshoot, so they are taken whole up to this damping.
FIRST_DAMPING = 1e-6


def as_weights(weights: ArrayLike | None, points: Array) -> Array:
    xp = namespace(points)
    if weights is None:
        return xp.ones(points.shape[0], dtype=xp.float64, device=device(points))
    weights = like(as_array(weights, "weights"), points, xp.float64)
    if weights.shape != points.shape[:1]:
        raise ValueError(f"weights must have shape {points.shape[:1]}, got {weights.shape}")
    if not xp.all(xp.isfinite(weights) & (weights >= 0)):
        raise ValueError("weights must be finite and not negative")
    return weights / xp.maximum(xp.max(weights), 1e-300) if weights.shape[0] else weights


def as_weighting(weights: Array) -> Weighting:
    xp = namespace(weights)
    numbers = xp.count_nonzero(weights), xp.sum(weights)
    rows, total = numbers if is_host(weights) else to_numpy(numbers)
    return Weighting(weights, int(rows), float(total))


def with_errors(problem: Problem, model: Array, weights: Array) -> Candidate:
    errors = squared_errors(problem.points, problem.estimator, model, HUGE)
    return model, errors, weights @ errors


def step_from(
    problem: Problem, model: Array, weights: Array, cost: Callable[[Candidate], float]
) -> Step[Candidate]:
    """The estimator's own step, which damping shortens."""
    estimator = problem.estimator
    whole = fit_weighted(problem.points, estimator, weights, model, HUGE)

    def step(damping: float) -> _Trial:
        trial = whole
        if (
            damping > FIRST_DAMPING and estimator.iterative
        ):  # exact steps give models that may not be averaged
            trial = with_errors(
                problem, estimator.restore((whole[0] + damping * model) / (1 + damping)), weights
            )
        return trial, cost(trial)

    return step


def conclude(problem: Problem, model: Array, weighting: Weighting, squares: float, iterations: int) -> Fit:
    """The fit, unless the weighted points do not determine it. `squares` is their weighted sum."""
    estimator, points, _ = problem
    weights, mean_square = weighting.weights, squares / weighting.total if weighting.total else math.nan
    if reason := estimator.find_simpler_model(points, weighting, mean_square):
        return problem.failure(reason, iterations)
    parameters = to_numpy(model)[0, :]
    if not math.isfinite(sum(parameters.tolist())) or estimator.is_too_thin(points, weights, mean_square):
        return problem.degenerate(iterations)
    return problem.success(parameters, weights > 0, mean_square, iterations)


def _squares(found: Candidate) -> float:
    return float(found[2])


@public
def least_squares(
    model: ModelLike, *data: ArrayLike, weights: ArrayLike | None = None, residual: Residual = "perpendicular"
) -> Fit:
    """The model with the least weighted sum of squared distances, which are those of `ransac`.

    Parameters
    ----------
    model : class or Model
        A class of `xpcv.geometry`, or your own `Model`.
    data : arrays
        (N, D) points for a shape; the source's and the destination's for a transform or `Fundamental`.
    weights : array, shape (N,), optional
        The weight of each row. Rows of weight 0 are left out.
    residual : {"perpendicular", "vertical"}
        For a `Line` or `Plane`: the distance to it, or that along the last axis, as in ordinary regression.

    Returns
    -------
    fit : Fit
        Its inliers are the rows with any weight, and its `rms` is weighted. False if it failed.

    Examples
    --------
    >>> from xpcv.geometry import Circle
    >>> round(float(least_squares(Circle, [(5, 0), (0, 5), (-3, 4), (3, -4)]).model.radius), 6)
    5.0
    """
    if model is Line and weights is None and residual == "perpendicular" and len(data) == 1:
        points = cast(Array, data[0])
        is_plain = type(points) is HOST_ARRAY and points.dtype is HOST_FLOAT and points.shape[1:] == (2,)
        if is_plain and len(points) > 1 and (line := plain_line(points)) is not None:
            return line
    problem = pose_problem(model, data, residual)
    estimator, points, _ = problem
    row_weights, count = as_weights(weights, points), points.shape[0]
    weighting = Weighting(row_weights, count, count) if weights is None else as_weighting(row_weights)
    if weighting.rows < estimator.min_points:
        return problem.too_few(estimator.min_points, weighting.rows)

    def linearize(found: Candidate) -> Linearization:
        return _squares(found), step_from(problem, found[0], row_weights, _squares)

    found, steps = fit_weighted(points, estimator, row_weights, None, HUGE), 0
    if estimator.iterative:
        found, steps = levenberg_marquardt(linearize, found, damping=FIRST_DAMPING, tolerance=1e-9)
    return conclude(problem, found[0], weighting, _squares(found), 1 + steps)
