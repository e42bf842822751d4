"""Fitting lines and planes."""

import math
import operator

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.models import FLAT
from xpcv.backend.primitives import from_scalars, scalars
from xpcv.fit._estimator import Estimator, moments, spans
from xpcv.fit._normalization import Normalization
from xpcv.geometry import Line, Plane
from xpcv.geometry._matrices import (
    invert,
    trusted,
)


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
            scale = scale * math.copysign(1, max(normal, key=lambda x: abs(x) * (1 - 1e-6 * normal.index(x))))
        offset = scale * (unit * offset + sum(map(operator.mul, normal, center)))
        row = from_scalars([[scale * entry for entry in normal] + [offset]])
        return trusted(self.result, normal=row[0, :-1], offset=row[0, -1, ...])
