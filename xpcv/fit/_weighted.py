"""Fits of one model to weighted rows."""

from xpcv._typing import Array
from xpcv.backend.dispatch import op
from xpcv.fit._estimator import Estimator


@op("weighted")
def solve_weighted(points: Array, estimator: Estimator, weights: Array) -> Array:
    """The (1, P) closed-form fit under (N,) weights."""
    return estimator.solve(points[None, ...], weights[None, :])


@op("weighted")
def improve_weighted(points: Array, estimator: Estimator, model: Array, weights: Array) -> Array:
    """The estimator's step from a (1, P) model under (N,) weights."""
    return estimator.improve(model, points, weights[None, :])
