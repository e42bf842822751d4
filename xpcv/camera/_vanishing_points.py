"""Vanishing points and lines. All are homogeneous, so that those at infinity need no special case."""

import math
from typing import cast

from xpcv import fit
from xpcv._typing import Array, ArrayLike, Rng
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import FitError, as_points, integer, number
from xpcv.backend.entry import public
from xpcv.backend.records import record
from xpcv.fit._estimator import finite
from xpcv.fit._normalization import normalize
from xpcv.fit._problem import on_host_if_few
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import as_parameter, cross, fix_sign, to_device_of


@record
class VanishingPoints:
    """The points at which segments meet.

    Attributes
    ----------
    points : array, shape (K, 3)
        Homogeneous and of unit length. A finite point is (x, y, 1) scaled.
    labels : int array, shape (N,)
        For each segment the row of its point, or -1.
    """

    points: Array
    labels: Array


class _Pencil:
    """The model: a point toward which segments, given as middles and homogeneous lines, are directed."""

    sample_size = 2

    def _squared_distance(self, points: Array, middles: Array) -> Array:
        toward = points[:, None, :2] - points[:, None, 2:] * middles
        return toward[..., 0] ** 2 + toward[..., 1] ** 2 + 1e-18

    def solve(self, middles: Array, lines: Array, weights: Array) -> Array:
        """Least squares on how far the segments' ends must move, which is a reweighted eigenproblem."""
        xp, scaled = namespace(lines), weights
        for _ in range(1 if lines.shape[1] == 2 else 4):
            values, vectors = xp.linalg.eigh(finite((scaled[..., None] * lines).mT @ lines))
            scaled = weights / (self._squared_distance(vectors[..., 0], middles) + 1e-4)
        return xp.where(values[:, 1:2] > 1e-14 * values[:, 2:], vectors[..., 0], xp.nan)

    def residuals(self, points: Array, middles: Array, lines: Array) -> Array:
        """The sine of the angle by which a segment misses. It cannot belong to a point that lies on it."""
        xp, squared = namespace(lines), self._squared_distance(points, middles)
        lengths = lines[:, 0] ** 2 + lines[:, 1] ** 2
        return xp.where(
            squared > 0.2 * lengths * points[:, 2:] ** 2,
            xp.abs(points @ lines.mT) / xp.sqrt(squared * lengths),
            1.0,
        )


@public
def vanishing_points(
    segments: ArrayLike, *, count: int = 3, threshold: float = math.radians(2), rng: Rng = 0
) -> VanishingPoints:
    """Find the points at which more segments meet than chance would give.

    Parameters
    ----------
    segments : array, shape (N, 2, 2)
        The two ends of each segment.
    count : int
        The most points to find.
    threshold : float
        The angle by which a segment may miss its point.

    Returns
    -------
    found : VanishingPoints
        Those with the most segments come first.

    Examples
    --------
    >>> found = vanishing_points([[(0, y), (9, y)] for y in range(5)])
    >>> abs(found.points).round(6).tolist(), found.labels.tolist()
    ([[1.0, 0.0, 0.0]], [0, 0, 0, 0, 0])
    """
    segments = as_array(segments, "segments")
    sine = math.sin(number(threshold, "threshold", above=0, most=0.5))
    if segments.shape[1:] != (2, 2) and segments.shape != (0,):
        raise ValueError(f"segments must have shape (N, 2, 2), got {segments.shape}")
    return on_host_if_few(_group, segments)(segments, integer(count, "count"), sine, rng)


def _group(segments: Array, count: int, sine: float, rng: Rng) -> VanishingPoints:
    xp = namespace(segments)
    ends, (normalization,) = normalize(
        as_points(xp.reshape(segments, (2 * segments.shape[0], 2)), "segments")
    )
    ends, model = xp.reshape(ends, (segments.shape[0], 2, 2)), _Pencil()
    data = xp.mean(ends, axis=1), cross(with_ones(ends[:, 0, :]), with_ones(ends[:, 1, :]))
    fits = fit.ransac_many(
        cast(fit.Model, model), *data, count=count, threshold=sine, max_iterations=2000, rng=rng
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
        residuals = model.residuals(points, *data)
        own = (xp.argmin(residuals, axis=0) == numbers) & (residuals < sine)
        weights = xp.where(own, (1 - (residuals / sine) ** 2) ** 2, 0.0)
        refitted = model.solve(data[0][None, ...], data[1][None, ...], weights)
        points = xp.where(xp.isfinite(refitted), refitted, points)
    order = xp.argsort(-xp.count_nonzero(own, axis=1))
    points = xp.take(points, order, axis=0) @ like(normalization.matrix(inverse=True), ends).mT
    points = fix_sign(points / xp.linalg.vector_norm(points, axis=1, keepdims=True))
    labels = xp.max(xp.where(xp.take(own, order, axis=0), numbers, -1), axis=0)
    return VanishingPoints(xp.where(points[:, 2:] < -1e-12, -points, points), labels)


@public
def vanishing_line(p: ArrayLike, q: ArrayLike) -> Array:
    """Join two vanishing points into their plane's horizon.

    Parameters
    ----------
    p, q : array, shape (3,) or (2,)
        Homogeneous points, or (x, y).

    Returns
    -------
    line : array, shape (3,)
        (a, b, c) with ax + by + c = 0. (a, b) has unit length, unless the line is at infinity: (0, 0, 1).

    Examples
    --------
    >>> (vanishing_line((30, 5), (1, 0, 0)) + 0).tolist()
    [0.0, 1.0, -5.0]
    """
    points = as_parameter(p, "p", (3,), (2,)), as_parameter(q, "q", (3,), (2,))
    first, second = (each if each.shape == (3,) else with_ones(each) for each in points)
    xp, line = namespace(first), cross(first, second)
    length, tilt = xp.linalg.vector_norm(line), xp.hypot(line[0], line[1])
    if not length > 1e-15 * xp.linalg.vector_norm(first) * xp.linalg.vector_norm(second):
        raise FitError("the two points coincide, so they determine no line")
    if tilt <= 1e-12 * length:
        return to_device_of((p, q), xp.asarray([0.0, 0.0, 1.0]))
    return to_device_of((p, q), line * xp.sum(fix_sign(line[:2]) * line[:2]) / tilt**3)
