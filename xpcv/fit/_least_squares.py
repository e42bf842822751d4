"""Weighted least squares."""

import math
from collections.abc import Callable
from typing import cast

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, like, namespace, to_numpy
from xpcv.backend.entry import public
from xpcv.fit._flats import plain_line
from xpcv.fit._levenberg_marquardt import Step, levenberg_marquardt
from xpcv.fit._problem import HOST_ARRAY, HOST_FLOAT, ModelLike, Problem, Residual, pose_problem
from xpcv.fit._ransac_loop import HUGE, squared_errors
from xpcv.fit._result import Fit
from xpcv.fit._weighted import improve_weighted, solve_weighted
from xpcv.geometry import Line

# A (1, P) model with its (N,) squared residuals.
Candidate = tuple[Array, Array]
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


def with_errors(problem: Problem, model: Array) -> Candidate:
    return model, squared_errors(problem.points, problem.estimator, model, HUGE)


def step_from(
    problem: Problem, model: Array, weights: Array, cost: Callable[[Array], float]
) -> Step[Candidate]:
    """The estimator's own step, which damping shortens. `cost` takes squared residuals."""
    full = improve_weighted(problem.points, problem.estimator, model, weights)
    if not problem.estimator.iterative:  # its step is exact, and its models may not be averaged
        exact = with_errors(problem, full)
        result = exact, cost(exact[1])
        return lambda damping: result

    def step(damping: float) -> _Trial:
        is_whole = damping <= FIRST_DAMPING
        trial = with_errors(
            problem, full if is_whole else problem.estimator.restore((full + damping * model) / (1 + damping))
        )
        return trial, cost(trial[1])

    return step


def conclude(problem: Problem, found: Candidate, weights: Array, iterations: int) -> Fit:
    """The fit, unless the weighted points do not determine it."""
    xp, (model, errors), estimator = namespace(weights), found, problem.estimator
    mean_square = float(weights @ errors / xp.sum(weights))
    if reason := estimator.find_simpler_model(problem.points, weights, mean_square):
        return problem.failure(reason, iterations)
    parameters = to_numpy(model)[0, :]
    if not math.isfinite(sum(parameters.tolist())) or estimator.is_too_thin(
        problem.points, weights, mean_square
    ):
        return problem.degenerate(iterations)
    return problem.success(parameters, weights > 0, mean_square, iterations)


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
    xp, estimator = namespace(problem.points), problem.estimator
    row_weights = as_weights(weights, problem.points)
    count = problem.points.shape[0] if weights is None else int(xp.count_nonzero(row_weights))
    if count < estimator.min_points:
        return problem.too_few(estimator.min_points, count)

    def cost(errors: Array) -> float:
        return float(row_weights @ errors)

    def linearize(found: Candidate) -> Linearization:
        return cost(found[1]), step_from(problem, found[0], row_weights, cost)

    found, steps = with_errors(problem, solve_weighted(problem.points, estimator, row_weights)), 0
    if estimator.iterative:
        found, steps = levenberg_marquardt(linearize, found, damping=FIRST_DAMPING, tolerance=1e-9)
    return conclude(problem, found, row_weights, 1 + steps)
