"""Vanishing points and lines. All are homogeneous, so that those at infinity need no special case."""

import dataclasses
import math
from typing import Any

from xpcv import fit
from xpcv._typing import Array
from xpcv.backend.arrays import as_array, device, is_host, like, namespace
from xpcv.backend.checks import FitError, as_points, integer, number
from xpcv.backend.entry import public
from xpcv.fit._estimator import finite
from xpcv.fit._problem import framed
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import as_parameter, cross, fix_sign


@dataclasses.dataclass(frozen=True, eq=False)
class VanishingPoints:
    """(K, 3) `points` of unit length, and for each segment the number of its point in `labels`, or -1."""

    points: Array
    labels: Array


class _Pencil:
    """The model: a point toward which segments, given as middles and homogeneous lines, are directed."""

    sample_size = 2

    def _reach(self, points: Array, middles: Array) -> Array:
        toward = points[:, None, :2] - points[:, None, 2:] * middles
        return toward[..., 0] ** 2 + toward[..., 1] ** 2 + 1e-18

    def solve(self, middles: Array, lines: Array, weights: Array) -> Array:
        """Least squares on how far the segments' ends must move, which is a reweighted eigenproblem."""
        xp, scaled = namespace(lines), weights
        for _ in range(1 if lines.shape[1] == 2 else 4):
            values, vectors = xp.linalg.eigh(finite((scaled[..., None] * lines).mT @ lines))
            scaled = weights / (self._reach(vectors[..., 0], middles) + 1e-4)
        return xp.where(values[:, 1:2] > 1e-14 * values[:, 2:], vectors[..., 0], xp.nan)

    def residuals(self, points: Array, middles: Array, lines: Array) -> Array:
        """The sine of the angle by which a segment misses. One that passes through the point is not its."""
        xp, reach = namespace(lines), self._reach(points, middles)
        lengths = lines[:, 0] ** 2 + lines[:, 1] ** 2
        return xp.where(
            reach > 0.2 * lengths * points[:, 2:] ** 2,
            xp.abs(points @ lines.mT) / xp.sqrt(reach * lengths),
            1.0,
        )


@public
def vanishing_points(
    segments: Any, *, count: int = 3, threshold: float = math.radians(2), rng: Any = 0
) -> VanishingPoints:
    """Up to `count` points at which more of the (N, 2, 2) segments meet than chance would give, most first.

    `threshold` is the angle by which a segment may miss its point. A finite point is (x, y, 1) scaled.

    >>> found = vanishing_points([[(0, y), (9, y)] for y in range(5)])
    >>> abs(found.points).round(6).tolist(), found.labels.tolist()
    ([[1.0, 0.0, 0.0]], [0, 0, 0, 0, 0])
    """
    segments = as_array(segments, "segments")
    xp, sine = namespace(segments), math.sin(number(threshold, "threshold", above=0, most=0.5))
    if segments.shape[1:] != (2, 2) and segments.shape != (0,):
        raise ValueError(f"segments must have shape (N, 2, 2), got {segments.shape}")
    ends, (frame,) = framed(as_points(xp.reshape(segments, (2 * segments.shape[0], 2)), "segments"), 1)
    ends, model = xp.reshape(ends, (segments.shape[0], 2, 2)), _Pencil()
    data = xp.mean(ends, axis=1), cross(with_ones(ends[:, 0, :]), with_ones(ends[:, 1, :]))
    fits = fit.ransac_many(
        model, *data, count=integer(count, "count"), threshold=sine, max_iterations=2000, rng=rng
    )
    if not fits:
        nothing = xp.zeros((0, 3), dtype=xp.float64, device=device(ends))
        return VanishingPoints(nothing, xp.full(ends.shape[0], -1, dtype=xp.int64, device=device(ends)))
    # The first point found also took the segments that suit a later one better.
    points, numbers = (
        xp.stack([each.model for each in fits]),
        xp.arange(len(fits), device=device(ends))[:, None],
    )
    for _ in range(3):
        misses = model.residuals(points, *data)
        own = (xp.argmin(misses, axis=0) == numbers) & (misses < sine)
        weights = xp.where(own, (1 - (misses / sine) ** 2) ** 2, 0.0)
        refitted = model.solve(data[0][None, ...], data[1][None, ...], weights)
        points = xp.where(xp.isfinite(refitted), refitted, points)
    order = xp.argsort(-xp.count_nonzero(own, axis=1))
    points = xp.take(points, order, axis=0) @ like(frame.matrix(inverse=True), ends).mT
    points = fix_sign(points / xp.linalg.vector_norm(points, axis=1, keepdims=True))
    labels = xp.max(xp.where(xp.take(own, order, axis=0), numbers, -1), axis=0)
    return VanishingPoints(xp.where(points[:, 2:] < -1e-12, -points, points), labels)


@public
def vanishing_line(p: Any, q: Any) -> Array:
    """The line (a, b, c), with ax + by + c = 0, through two vanishing points: their plane's horizon.

    The points are homogeneous or (x, y). (a, b) has unit length, unless the line is at infinity: (0, 0, 1).

    >>> (vanishing_line((30, 5), (1, 0, 0)) + 0).tolist()
    [0.0, 1.0, -5.0]
    """
    p, q = as_parameter(p, "p", (3,), (2,)), as_parameter(q, "q", (3,), (2,))
    p, q = (each if each.shape == (3,) else with_ones(each) for each in (like(p, q) if is_host(p) else p, q))
    xp, line = namespace(p), cross(p, like(q, p))
    length, slant = xp.linalg.vector_norm(line), xp.hypot(line[0], line[1])
    if not length > 1e-15 * xp.linalg.vector_norm(p) * xp.linalg.vector_norm(q):
        raise FitError("the two points coincide, so they determine no line")
    if slant <= 1e-12 * length:
        return like([0.0, 0.0, 1.0], p)
    return line / slant * xp.sum(fix_sign(line[:2]) * line[:2]) / slant**2
