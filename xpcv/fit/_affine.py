"""Fitting translations, and rigid, similarity and affine transforms."""

import operator

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.models import AFFINE
from xpcv.backend.primitives import from_scalars, gather, scalars, true_positions
from xpcv.fit._estimator import Estimator, SearchOptions, Support, moments, spans
from xpcv.fit._flats import FlatEstimator
from xpcv.fit._normalization import Normalization
from xpcv.fit._ransac_loop import search
from xpcv.fit._significance import chance_of_fitting, is_significant
from xpcv.geometry import Transform
from xpcv.geometry._matrices import (
    affine_matrix,
    apply_matrix,
    determinant,
    identity,
    invert,
    nearest_rotation,
    trusted,
)

# A line is sought among the inliers only if this fraction of their triangles is flat, and then briefly.
_MIN_SLIVERS, _LINE_ITERATIONS = 0.4, 64


class TransformEstimator(Estimator):
    """A flattened homogeneous matrix. Rotations and scales follow Umeyama (1991)."""

    kind, sides = AFFINE, 2
    max_spread = 0.35

    def __init__(self, result: type[Transform], dimensions: int) -> None:
        self.result, self.name, self.variant = result, result.__name__, result.generality
        self.dimensions = self.codimension = dimensions
        self.parameters = (dimensions + 1) ** 2
        self.span = (0, dimensions - 1, dimensions - 1, dimensions, 2)[result.generality]
        self.sample_size = self.min_points = self.span + 1
        self.first_round = 8 * 2**self.sample_size
        self.shared_unit = result.generality < 2
        self.threshold_in_pixels = 3.0 if dimensions == 2 else None

    def solve(self, points: Array, weights: Array) -> Array:
        xp, size = namespace(points), self.codimension
        mean, covariance = moments(points, weights)
        source, mixed = covariance[:, :size, :size], covariance[:, size:, :size]
        if self.variant == 0:
            linear = xp.broadcast_to(identity(size, points), source.shape)
        elif self.variant == 3:
            linear = mixed @ invert(source)
        else:
            linear = nearest_rotation(mixed)
        if self.variant == 2:
            linear = linear * (xp.sum(linear * mixed, axis=(1, 2)) / xp.linalg.trace(source))[:, None, None]
        shift = mean[:, size:] - (linear @ mean[:, :size, None])[..., 0]
        models = xp.reshape(affine_matrix(linear, shift), (mean.shape[0], -1))
        if self.span:
            variances = xp.linalg.eigvalsh(xp.stack([source, covariance[:, size:, size:]]))
            sound = xp.all(spans(variances, self.span), axis=0) & (determinant(linear) != 0)
            models = xp.where(sound[:, None], models, xp.nan)
        return models

    def matrices(self, models: Array) -> Array:
        side = self.codimension + 1
        return namespace(models).reshape(models, (*models.shape[:-1], side, side))

    def squared_residuals(self, models: Array, points: Array) -> Array:
        size = self.codimension
        errors = apply_matrix(self.matrices(models), points[:, :size]) - points[:, size:]
        squares = errors[..., 0] ** 2 + errors[..., 1] ** 2
        return squares if size == 2 else squares + errors[..., 2] ** 2

    def build(self, model: Array, normalizations: list[Normalization]) -> Transform:
        """So few numbers are faster as Python floats."""
        (before, unit_before), (after, unit) = normalizations
        size, entries, zoom = self.codimension, scalars(model), unit / unit_before
        if size == 2:
            (a, b, c, d, e, f, *_), (x, y), (u, v) = entries, before, after
            a, b, d, e = zoom * a, zoom * b, zoom * d, zoom * e
            rows = [
                [a, b, unit * c + u - (a * x + b * y)],
                [d, e, unit * f + v - (d * x + e * y)],
                [0.0, 0.0, 1.0],
            ]
            return trusted(self.result, matrix=from_scalars(rows))
        rows = []
        for axis, center in enumerate(after):
            *linear, shift = entries[axis * (size + 1) : (axis + 1) * (size + 1)]
            linear = [zoom * entry for entry in linear]
            rows.append([*linear, unit * shift + center - sum(map(operator.mul, linear, before))])
        return trusted(self.result, matrix=from_scalars([*rows, [0.0] * size + [1.0]]))

    def is_degenerate(
        self, points: Array, support: Support, threshold: float, options: SearchOptions
    ) -> bool:
        """In 2-D: whether the inliers are collinear, but for as many as chance would add."""
        if self.dimensions != 2 or self.span != 2:
            return super().is_degenerate(points, support, threshold, options)
        if support.slivers < _MIN_SLIVERS:
            return False
        total, free = points.shape[0], self.sample_size - 2
        destination = gather(points[:, 2:], true_positions(support.inliers))
        options = SearchOptions(options.key, options.confidence, _LINE_ITERATIONS)
        on_line = search(destination, FlatEstimator(2), support.precision, options).inliers
        off_line = support.size - on_line
        if on_line <= max(3, off_line):
            return False
        if support.size == total:
            return off_line < free
        return not is_significant(
            off_line, total - on_line, free, chance_of_fitting(self, support, threshold)
        )
