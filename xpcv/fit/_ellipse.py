"""Fitting ellipses."""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace
from xpcv.backend.dispatch import op
from xpcv.fit._estimator import TOLERANCES, Estimator, finite, moments
from xpcv.fit._normalization import Normalization
from xpcv.geometry._ellipse import Ellipse, ellipse_feet
from xpcv.geometry._matrices import determinant, identity, invert, solve, trusted

_CONSTRAINT = (0.0, 0.0, 2.0), (0.0, -1.0, 0.0), (2.0, 0.0, 0.0)  # 4AC − B², of Ax² + Bxy + Cy²
_STEP_SIZES = 1.0, 0.25, 0.0


@op("ellipse")
def ellipse_equations(models: Array, feet: tuple[Array, ...], weights: Array) -> Array:
    """The (M, 5, 6) normal equations, with the gradient last, from `ellipse_feet` and (M or 1, N) weights."""
    xp, (distance, cos, sin) = namespace(models), feet
    _, _, a, b, angle = xp.unstack(models[:, None, :], axis=-1)
    u, v = (each / xp.hypot(b * cos, a * sin) for each in (b * cos, a * sin))  # the outward normal
    shift = u * xp.cos(angle) - v * xp.sin(angle), u * xp.sin(angle) + v * xp.cos(angle)
    rows = xp.stack([*shift, u * cos, v * sin, v * a * cos - u * b * sin, distance], axis=-1)
    return (weights[..., None] * rows[..., :5]).mT @ rows


class EllipseEstimator(Estimator):
    """(x, y, both semi-axes, angle), from the direct fit of Fitzgibbon, Pilu and Fisher (1999) and then
    Gauss-Newton steps on the true distances.
    """

    name = "Ellipse"
    sample_size = min_points = parameters = 5
    iterative = True
    max_spread = 0.25
    span = 2

    def solve(self, points: Array, weights: Array) -> Array:
        xp, x, y = namespace(points), points[..., 0], points[..., 1]
        mean, covariance = moments(xp.stack([x, y, x * x, x * y, y * y], axis=-1), weights)
        spread = covariance[:, :2, :2]
        slopes = finite(invert(spread) @ covariance[:, :2, 2:])
        variances, axes = xp.linalg.eigh(covariance[:, 2:, 2:] - covariance[:, 2:, :2] @ slopes)
        whiten = finite(axes / xp.sqrt(xp.abs(variances) + TOLERANCES.ridge * variances[:, 2:])[:, None, :])
        square = whiten @ xp.linalg.eigh(finite(whiten.mT @ like(_CONSTRAINT, points) @ whiten))[1][..., 2:]
        square = square / (square[:, :1, :] + square[:, 2:, :])
        (a, b, c), (d, e) = (xp.unstack(each[..., 0], axis=1) for each in (square, -slopes @ square))
        center_x, center_y = (
            (b * e - 2 * c * d) / (4 * a * c - b * b),
            (b * d - 2 * a * e) / (4 * a * c - b * b),
        )
        level = xp.sum(mean * xp.stack([d, e, a, b, c], axis=1), axis=1) - (d * center_x + e * center_y) / 2
        major, minor = (xp.sqrt(2 * level / (1 + sign * xp.hypot(a - c, b))) for sign in (-1, 1))
        models = xp.stack([center_x, center_y, major, minor, xp.atan2(-b, c - a) / 2], axis=1)
        floor = TOLERANCES.min_variance * (spread[:, 0, 0] + spread[:, 1, 1]) ** 2
        sound = (determinant(spread) > floor) & (variances[:, 1] > floor) & xp.isfinite(major)
        return xp.where(sound[:, None], models, xp.nan)

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        xp, rows = namespace(points), models[:, None, :]
        sums = finite(ellipse_equations(models, ellipse_feet(rows, points), weights))
        # The ridge holds the angle of a circle, which is free.
        ridge = TOLERANCES.ridge * xp.sum(weights, axis=-1)[:, None, None] * identity(5, points)
        step = finite(solve(sums[..., :5] + ridge, sums[..., 5:]))
        trials = rows + like(_STEP_SIZES, points)[:, None] * step.mT
        costs = xp.sum(weights[:, None, :] * ellipse_feet(trials[:, :, None, :], points)[0] ** 2, axis=-1)
        best = xp.argmin(xp.where(xp.min(trials[..., 2:4], axis=-1) > 0, costs, xp.inf), axis=1)
        return xp.take_along_axis(trials, xp.broadcast_to(best[:, None, None], rows.shape), axis=1)[:, 0, :]

    def squared_residuals(self, models: Array, points: Array) -> Array:
        return ellipse_feet(models[:, None, :], points)[0] ** 2

    def min_inlier_fraction(self, precision: float) -> float:
        """An ellipse can be twice as long as a line, and bends to outliers more than a circle does."""
        return min(2.6 * self.fraction_within(precision), 0.85)

    def build(self, model: Array, normalizations: list[Normalization]) -> Ellipse:
        xp, ((center, unit),) = namespace(model), normalizations
        angle = model[4] + (math.pi / 2 if model[3] > model[2] else 0.0)
        return trusted(
            Ellipse,
            center=unit * model[:2] + like(center, model),
            axes=unit * xp.sort(model[2:4], descending=True),
            angle=xp.asarray(math.pi / 2 - (math.pi / 2 - angle) % math.pi),
        )
