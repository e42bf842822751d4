"""Fitting lines and planes."""

import math
import operator

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.models import FLAT
from xpcv.backend.primitives import from_scalars, scalars
from xpcv.fit._estimator import Estimator, moments, spans
from xpcv.fit._normalization import Normalization
from xpcv.fit._result import Fit
from xpcv.geometry import Line, Plane
from xpcv.geometry._matrices import (
    invert,
    trusted,
)

# Of a normal's entries that are equal within this factor, the first decides its sign.
_LEAN = 1 - 1e-6
# Points that spread this far, and this fraction of their distance from the origin, need no normalising.
_MIN_SPREAD, _MAX_SPREAD, _MIN_FRACTION = 1e-30, 1e30, 1e-9


@op("flats")
def fit_line(points: Array, lean: float) -> Array:
    """The normal and offset of the least-squares line, and the points' rms from it and from their mean."""
    xp = namespace(points)
    mean, covariance = moments(points, xp.ones_like(points[:, 0]))
    normal = xp.linalg.eigh(covariance)[1][:, 0]
    normal = normal * xp.sign(normal[0] if abs(normal[0]) >= lean * abs(normal[1]) else normal[1])
    squares = xp.mean(((points - mean) @ normal) ** 2), xp.linalg.trace(covariance)
    return xp.concat([normal, xp.stack([normal @ mean, *map(xp.sqrt, squares)])])


def plain_line(points: Array) -> Fit | None:
    """The commonest fit in one op, for (N, 2) float64 points on the host; None unless they are ordinary."""
    row = fit_line(points, _LEAN)
    rms, spread = row.item(3), row.item(4)
    if not (
        _MIN_SPREAD < spread < _MAX_SPREAD
        and _MIN_FRACTION * math.hypot(points.item(0), points.item(1)) < spread
    ):
        return None
    inliers = host_namespace.empty(len(points), bool)
    inliers.fill(True)
    line = trusted(Line, normal=row[:2], offset=row[2, ...])
    return trusted(Fit, _model=line, inliers=inliers, rms=rms, iterations=1, reason=None)


class FlatEstimator(Estimator):
    """A line or plane as (normal, offset). For `vertical` residuals the normal ends in 1."""

    kind = FLAT

    def __init__(self, dimensions: int, vertical: bool = False) -> None:
        self.result: type[Line | Plane] = Line if dimensions == 2 else Plane
        self.name = self.result.__name__
        self.dimensions, self.span, self.parameters = dimensions, dimensions - 1, dimensions + 1
        self.vertical, self.variant = vertical, int(vertical)
        self.max_spread = math.inf if vertical else 0.7  # a weak trend is still a regression
        self.sample_size = self.min_points = dimensions
        self.first_round = 8 * 2**dimensions

    def solve(self, points: Array, weights: Array) -> Array:
        xp = namespace(points)
        mean, covariance = moments(points, weights)
        if self.vertical:
            across, rise = covariance[:, :-1, :-1], covariance[:, :-1, -1:]
            slopes = (rise / across if self.span == 1 else invert(across) @ rise)[..., 0]
            normal = xp.concat([-slopes, xp.ones_like(slopes[:, :1])], axis=1)
            variances = xp.linalg.eigvalsh(across)
        else:
            variances, axes = xp.linalg.eigh(covariance)
            normal = axes[..., 0]
        models = xp.concat([normal, xp.sum(normal * mean, axis=1, keepdims=True)], axis=1)
        return xp.where(spans(variances, self.span)[:, None], models, xp.nan)

    def squared_residuals(self, models: Array, points: Array) -> Array:
        return (models[:, :-1] @ points.mT - models[:, -1:]) ** 2

    def build(self, model: Array, normalizations: list[Normalization]) -> Line | Plane:
        ((center, unit),), (*normal, offset) = normalizations, scalars(model)
        scale = sum(map(operator.mul, normal, normal)) ** -0.5
        if not self.vertical:  # solvers differ in sign; the largest entry is positive, as by `fix_sign`
            scale = scale * math.copysign(1, max(normal, key=lambda x: abs(x) * _LEAN ** normal.index(x)))
        offset = scale * (unit * offset + sum(map(operator.mul, normal, center)))
        row = from_scalars([[scale * entry for entry in normal] + [offset]])
        return trusted(self.result, normal=row[0, :-1], offset=row[0, -1, ...])
