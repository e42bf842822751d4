"""Fits of one model to weighted rows."""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.dispatch import op
from xpcv.fit._estimator import Estimator
from xpcv.fit._losses import LOSSES, LossName
from xpcv.fit._ransac_loop import squared_errors


@op("weighted")
def solve_weighted(points: Array, estimator: Estimator, weights: Array) -> Array:
    """The (1, P) closed-form fit under (N,) weights."""
    return estimator.solve(points[None, ...], weights[None, :])


@op("weighted")
def fit_weighted(
    points: Array, estimator: Estimator, weights: Array, model: Array | None, ceiling: float
) -> tuple[Array, Array, Array]:
    """A step from a (1, P) model, or with none `solve_weighted`; its `squared_errors`; their weighted sum."""
    model = (
        solve_weighted(points, estimator, weights)
        if model is None
        else estimator.improve(model, points, weights[None, :])
    )
    errors = squared_errors(points, estimator, model, ceiling)
    return model, errors, weights @ errors


@op("weighted")
def weigh_errors(
    errors: Array, weights: Array, loss: LossName, squared_scale: float, slopes: bool
) -> tuple[Array, Array]:
    """The weighted sum of a loss; and the weights, times its `slopes` if those are wanted."""
    ratios, (value, slope, _) = errors / squared_scale, LOSSES[loss]
    return weights @ value(ratios), weights * slope(ratios) if slopes else weights


@op("weighted")
def least_median(
    points: Array, estimator: Estimator, models: Array, rank: int, ceiling: float
) -> tuple[Array, Array]:
    """Which of some models has the least squared residual of a rank, and that residual."""
    xp, errors = namespace(points), estimator.squared_residuals(models, points)
    medians = xp.sort(xp.where(errors < ceiling, errors, ceiling), stable=False)[:, rank]
    return xp.argmin(medians), xp.min(medians)
