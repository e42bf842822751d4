"""Iterative closest points (Besl and McKay 1992; Chen and Medioni 1992)."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from xpcv.backend.arrays import Array, is_array, like, namespace, to_numpy
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.entry import public
from xpcv.fit.alignment import Alignment
from xpcv.fit.clouds import Cloud, as_cloud, thinned
from xpcv.fit.estimator import Frame
from xpcv.fit.kdtree import find_covered
from xpcv.fit.losses import LOSSES
from xpcv.fit.problem import EXTENT, framed, is_transform, transform_estimator
from xpcv.fit.result import Fit
from xpcv.geometry import Rigid, Transform
from xpcv.geometry.matrices import affine_matrix, determinant, identity

# Large clouds are first aligned by this many source and target points.
_COARSE_SOURCE, _COARSE_TARGET = 300, 2000
_CAUTIOUS_STEPS = 20


def _first_pose(start: Any, model: Any, source: Array, target: Array, frame: Frame) -> Array:
    """The starting matrix between points that are in `frame`."""
    xp, size = namespace(source), source.shape[1]
    if start is None:
        return identity(size + 1, source)
    if isinstance(start, str):
        choice(start, "start", ("centroid",))
        spreads = [xp.sqrt(xp.sum(xp.var(cloud, axis=0))) for cloud in (source, target)]
        growth = spreads[1] / spreads[0] if model.generality >= 2 else 1.0
        return affine_matrix(
            growth * identity(size, source), xp.mean(target, axis=0) - growth * xp.mean(source, axis=0)
        )
    matrix = like(model(start).matrix, source)
    if matrix.shape[0] != size + 1:
        raise ValueError(f"start must be {size}-D like the points, got a matrix of shape {matrix.shape}")
    return like(frame.matrix(), source) @ matrix @ like(frame.matrix(inverse=True), source)


def _reverse(model: Any, source: Array) -> Cloud | None:
    """Matching both ways keeps a model that can shrink from collapsing."""
    return Cloud(source) if model.generality >= 2 else None


def _align(
    runs: Iterator[Alignment], source: Array, whole: Cloud, planar: bool, most: int, samples: int
) -> Alignment:
    """Try each run in turn until the clouds touch, and finish the best. Later runs begin cautiously."""
    is_large = whole.points.shape[0] > 2 * _COARSE_TARGET
    cloud = Cloud(thinned(whole.points, _COARSE_TARGET)) if is_large else whole
    points = thinned(source, min(samples, _COARSE_SOURCE) if is_large else samples)
    first = best = next(runs)
    reverse = _reverse(first.model, thinned(source, _COARSE_TARGET) if is_large else source)
    for run in itertools.chain([first], runs):
        if run is not first:
            run.run(points, cloud, reverse, False, min(_CAUTIOUS_STEPS, most // 2), 0.1)
        if not math.isnan(run.typical):
            run.run(
                points,
                cloud,
                reverse,
                planar,
                max(1, most - run.iterations - is_large * most // 4),
                0.3 if is_large else 0.02,
            )
        if run.typical < 0.7 * best.typical:
            best = run
        if not best.typical > 0.6 * cloud.spacing:
            break
    if is_large and not math.isnan(best.typical):
        best.scale = min(best.scale, 3 * best.typical)
        best.run(
            thinned(source, samples),
            whole,
            _reverse(best.model, source),
            planar,
            most - best.iterations,
            0.1,
        )
    return best


def _overlap(run: Alignment, source: Array, whole: Cloud) -> bool:
    """Whether the nearer points are as near as sampling and noise allow.

    Outlines of like shapes need only be close, and a caller's own limit is taken as the definition.
    """
    allowed = max(1.5 * whole.spacing, 0.05 * EXTENT * (source.shape[1] == 2), 1e-6)
    if run.typical <= allowed or math.isfinite(run.limit):
        return True
    growth = float(namespace(source).abs(determinant(run.matrix[:-1, :-1]))) ** (1 / source.shape[1])
    return run.typical <= min(2 * growth * Cloud(source).thickness, 0.1 * EXTENT)


@public
def icp(
    source: Any,
    target: Any,
    *,
    model: type[Transform] = Rigid,
    start: Any = None,
    metric: str | None = None,
    loss: str = "geman_mcclure",
    max_distance: float | None = None,
    max_iterations: int = 100,
    samples: int | None = 2000,
) -> Fit:
    """The transform that lays `source` on `target`, with no matches given. They may overlap only in part.

    Each is (N, 2) or (N, 3) points, or a bool edge image. The method is local, and fails if the
    clouds do not come to touch. The inliers are the source's points that end on the target.

    Parameters
    ----------
    start
        A transform, or "centroid" to match centres and, if the model can, sizes. By default the identity,
        and if that leaves them apart, the centroid.
    metric
        "point" or "plane": the distance to the nearest point, or to its tangent. By default "plane" if
        the target is a curved surface or outline.
    loss
        One of those of `robust`, "sparse" for a p-norm with p = 0.4, or "squared".
    max_distance
        Points farther than this from the target are ignored. Give it to align shapes that are only alike.
    samples
        The most source points that steer the fit and give its `rms`, or None for all.

    >>> import numpy
    >>> points = numpy.random.default_rng(0).random((50, 2))
    >>> icp(points, points + (0.03, -0.02)).model.translation.round(6).tolist()
    [0.03, -0.02]
    """
    if not is_transform(model):
        raise TypeError(f"model must be a transform class of xpcv.geometry, got {model!r}")
    listed = not is_array(target)
    source, target = as_cloud(source, "source"), as_cloud(target, "target")
    target = like(target, source) if listed else target
    xp, size = namespace(source, target), source.shape[1]
    if target.shape[1] != size or (model.generality == 4 and size == 3):
        raise ValueError(f"a {model.__name__} cannot map {size}-D points to {target.shape[1]}-D ones")
    choice(loss, "loss", (*LOSSES, "sparse", "squared"))
    if (
        metric is not None
        and choice(metric, "metric", ("point", "plane")) == "plane"
        and model.generality == 4
    ):
        raise ValueError("metric must be 'point' for a Homography")
    most = integer(max_iterations, "max_iterations", least=1)
    samples = source.shape[0] if samples is None else integer(samples, "samples", least=10)
    estimator = transform_estimator(model, size)
    if (fewest := min(source.shape[0], target.shape[0])) < estimator.sample_size:
        return Fit.failed(
            f"too few points: {model.__name__} needs {estimator.sample_size}, got {fewest}", source
        )

    target, (frame,) = framed(target, 1)
    source = (source - like(frame.center, source)) / frame.unit
    if not xp.max(xp.abs(target)) < 1e15:
        raise ValueError("target must not hold a point 1e15 times as far away as the cloud is wide")
    limit = math.inf if max_distance is None else number(max_distance, "max_distance", above=0) / frame.unit
    starts = [start, start, "centroid"] if start is None else [start, start]
    runs = (Alignment(model, loss, limit, _first_pose(each, model, source, target, frame)) for each in starts)
    whole = Cloud(target)
    planar = metric == "plane" or (metric is None and whole.is_surface and model.generality < 4)
    run = _align(runs, source, whole, planar, most, samples)
    if math.isnan(run.typical):
        reason = "the closest points determine no transform: too few are in reach, or they can slide or turn"
        return Fit.failed(reason, source, run.iterations)
    reach = (
        limit
        if math.isfinite(limit) and run.typical > whole.spacing
        else min(limit, max(run.scale, 2 * whole.spacing))
    )
    distances = whole.match(thinned(source, samples), run.matrix, reach)[2]
    near = xp.astype(distances < reach, xp.float64)
    count, total = to_numpy(xp.stack([near, distances**2]) @ near).tolist()
    if count < estimator.sample_size or not _overlap(run, source, whole):
        return Fit.failed("the clouds do not come to touch; try a nearer start", source, run.iterations)
    built = estimator.build(xp.reshape(run.matrix, (-1,)), [frame, frame])
    inliers = find_covered(source, run.matrix, whole.tree, reach)
    return Fit(built, inliers, frame.unit * math.sqrt(total / count), run.iterations)
