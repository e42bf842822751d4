"""Fitting circles."""

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace
from xpcv.backend.models import CIRCLE
from xpcv.fit._estimator import TOLERANCES, Estimator, finite, moments
from xpcv.fit._normalization import Normalization
from xpcv.geometry import Circle
from xpcv.geometry._matrices import (
    determinant,
    invert,
    trusted,
)


class CircleEstimator(Estimator):
    """(x, y, radius), from Kåsa's algebraic fit and then Gauss-Newton steps on the true distances."""

    name, kind = "Circle", CIRCLE
    sample_size = min_points = parameters = 3
    iterative = True
    max_spread = 0.33
    span = 2

    def solve(self, points: Array, weights: Array) -> Array:
        xp = namespace(points)
        mean, covariance = moments(
            xp.concat([points, xp.sum(points**2, axis=-1, keepdims=True)], axis=-1), weights
        )
        scatter = covariance[:, :2, :2]
        center, spread = (
            (invert(scatter) @ covariance[:, :2, 2:])[..., 0] / 2,
            scatter[:, 0, 0] + scatter[:, 1, 1],
        )
        radius = xp.sqrt(spread + xp.sum((mean[:, :2] - center) ** 2, axis=1))
        models = xp.concat([center, radius[:, None]], axis=1)
        return xp.where((determinant(scatter) > TOLERANCES.min_variance * spread**2)[:, None], models, xp.nan)

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        xp = namespace(points)
        offsets = points - models[:, None, :2]
        lengths = xp.hypot(offsets[..., :1], offsets[..., 1:])
        jacobian = xp.concat([finite(offsets / lengths), xp.ones_like(lengths)], axis=-1)
        weighted = (weights[..., None] * jacobian).mT
        return models + (invert(weighted @ jacobian) @ (weighted @ (lengths - models[:, None, 2:])))[..., 0]

    def squared_residuals(self, models: Array, points: Array) -> Array:
        lengths = namespace(points).hypot(points[:, 0] - models[:, :1], points[:, 1] - models[:, 1:2])
        return (lengths - models[:, 2:]) ** 2

    def min_inlier_fraction(self, precision: float) -> float:
        """A circle can be twice as long as a line, and so hold twice the outliers."""
        return min(2.2 * self.fraction_within(precision), 0.85)

    def build(self, model: Array, normalizations: list[Normalization]) -> Circle:
        ((center, unit),) = normalizations
        radius = namespace(model).asarray(unit * model[2])
        return trusted(Circle, center=unit * model[:2] + like(center, model), radius=radius)
