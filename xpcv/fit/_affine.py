"""Estimators for lines, planes, circles, and the transforms up to affine ones."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace
from xpcv.fit._estimator import Estimator, Frame, finite, moments, spans
from xpcv.geometry import Circle, Line, Plane
from xpcv.geometry._matrices import (
    affine_matrix,
    apply_matrix,
    determinant,
    fix_sign,
    identity,
    invert,
    nearest_rotation,
    trusted,
)


class FlatEstimator(Estimator):
    """A line or plane as (normal, offset). For `vertical` residuals the normal ends in 1."""

    residual_kernel = "flat"

    def __init__(self, dimensions: int, vertical: bool = False) -> None:
        self.kind, self.vertical = Line if dimensions == 2 else Plane, vertical
        self.name, self.span = self.kind.__name__, dimensions - 1
        self.sample_size = self.least_size = dimensions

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
            normal = fix_sign(axes[..., 0])
        models = xp.concat([normal, xp.sum(normal * mean, axis=1, keepdims=True)], axis=1)
        return xp.where(spans(variances, self.span)[:, None], models, xp.nan)

    def squared_residuals(self, models: Array, points: Array) -> Array:
        return (models[:, :-1] @ points.mT - models[:, -1:]) ** 2

    def build(self, model: Array, frames: list[Frame]) -> Any:
        xp, (frame,) = namespace(model), frames
        model = model / xp.linalg.vector_norm(model[:-1])
        offset = frame.unit * model[-1] + xp.sum(model[:-1] * like(frame.center, model))
        return trusted(self.kind, normal=model[:-1], offset=xp.asarray(offset))


class CircleEstimator(Estimator):
    """(x, y, radius), from Kåsa's algebraic fit and then Gauss-Newton steps on the true distances."""

    name, residual_kernel, iterative = "Circle", "circle", True
    sample_size = least_size = 3
    span = 2

    def solve(self, points: Array, weights: Array) -> Array:
        xp = namespace(points)
        mean, covariance = moments(
            xp.concat([points, xp.sum(points**2, axis=-1, keepdims=True)], axis=-1), weights
        )
        flat = covariance[:, :2, :2]
        center, spread = (invert(flat) @ covariance[:, :2, 2:])[..., 0] / 2, flat[:, 0, 0] + flat[:, 1, 1]
        radius = xp.sqrt(spread + xp.sum((mean[:, :2] - center) ** 2, axis=1))
        models = xp.concat([center, radius[:, None]], axis=1)
        return xp.where((determinant(flat) > 1e-12 * spread**2 + 1e-40)[:, None], models, xp.nan)

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        xp = namespace(points)
        offsets = points - models[:, None, :2]
        lengths = xp.hypot(offsets[..., :1], offsets[..., 1:])
        slopes = xp.concat([finite(offsets / lengths), xp.ones_like(lengths)], axis=-1)
        weighted = (weights[..., None] * slopes).mT
        return models + (invert(weighted @ slopes) @ (weighted @ (lengths - models[:, None, 2:])))[..., 0]

    def squared_residuals(self, models: Array, points: Array) -> Array:
        lengths = namespace(points).hypot(points[:, 0] - models[:, :1], points[:, 1] - models[:, 1:2])
        return (lengths - models[:, 2:]) ** 2

    def build(self, model: Array, frames: list[Frame]) -> Any:
        (frame,) = frames
        center, radius = frame.unit * model[:2] + like(frame.center, model), frame.unit * model[2]
        return trusted(Circle, center=center, radius=namespace(model).asarray(radius))


class TransformEstimator(Estimator):
    """A flattened homogeneous matrix. Rotations and scales follow Umeyama (1991)."""

    def __init__(self, kind: Any, dimensions: int) -> None:
        self.kind, self.name, self.codimension = kind, kind.__name__, dimensions
        self.span = (0, dimensions - 1, dimensions - 1, dimensions, 2)[kind.generality]
        self.sample_size = self.least_size = self.span + 1
        self.shared_unit = kind.generality < 2
        self.residual_kernel = "transfer" if dimensions == 2 else "transfer_3d"

    def solve(self, points: Array, weights: Array) -> Array:
        xp, size = namespace(points), self.codimension
        mean, covariance = moments(points, weights)
        source, mixed = covariance[:, :size, :size], covariance[:, size:, :size]
        if self.kind.generality == 0:
            linear = xp.broadcast_to(identity(size, points), source.shape)
        elif self.kind.generality == 3:
            linear = mixed @ invert(source)
        else:
            linear = nearest_rotation(mixed)
        if self.kind.generality == 2:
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
        return sum(errors[..., axis] ** 2 for axis in range(size))

    def build(self, model: Array, frames: list[Frame]) -> Any:
        ends = like([frames[1].matrix(inverse=True), frames[0].matrix()], model)
        matrix = ends[0, ...] @ self.matrices(model) @ ends[1, ...]
        if self.kind.generality == 0:
            matrix = affine_matrix(identity(self.codimension, model), matrix[:-1, -1])
        return trusted(self.kind, matrix=matrix)
