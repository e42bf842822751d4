"""Iterative closest points (Besl and McKay 1992; Chen and Medioni 1992)."""

import dataclasses
import functools
import math
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import is_array, like, namespace, to_numpy
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather
from xpcv.fit._clouds import Cloud, as_cloud, thinned, without_repeats
from xpcv.fit._estimator import Frame
from xpcv.fit._icp_loop import Alignment
from xpcv.fit._losses import LOSSES
from xpcv.fit._problem import EXTENT, framed, is_transform, transform_estimator
from xpcv.fit._result import Fit
from xpcv.geometry import Rigid, Transform
from xpcv.geometry._kdtree import find_covered
from xpcv.geometry._matrices import affine_matrix, determinant, identity, trusted

# Large clouds are first aligned by this many source and target points.
_COARSE_SOURCE, _COARSE_TARGET = 400, 4096
_CAUTIOUS_STEPS = 20
_TOUCHING = 0.6  # the typical distance, in spacings, up to which no other start is tried
# A true fit leaves near points off the surface by under one of these shares. Noise gives half the thickness.
_OFF_SPACING, _OFF_EXTENT, _OFF_THICKNESS = 0.15, 0.003, 0.8
_GAUGES = 1000  # points that measure the error in a large cloud
# In typical distances; with Gaussian noise, about three deviations.
_INLIER_REACH = 7.0
# A stage ends with a step shorter than this share of the points' distance; the next would be a tenth of it.
_COARSE_REST, _FINE_REST, _SMALL_REST = 0.5, 0.5, 0.02


class _CloudFit(Fit):
    """Finds its inliers when they are first read: that searches for every point, and the fit only
    for a sample.
    """

    _search: tuple[Any, ...]

    @functools.cached_property
    def inliers(self) -> Array:
        return public(find_covered)(*self._search)


@dataclasses.dataclass
class _Task:
    """What the caller asked for. The target and the `limit` are in `frame`, and the source is not."""

    source: Array
    target: Cloud
    frame: Frame
    model: Any
    loss: str
    limit: float
    samples: int

    def sample(self, count: int) -> Array:
        return (thinned(self.source, count) - like(self.frame.center, self.source)) / self.frame.unit

    def reverse(self, count: int) -> Cloud | None:
        """Matching both ways keeps a model that can shrink from collapsing."""
        return Cloud(self.sample(count)) if self.model.generality >= 2 else None

    def begin(self, start: Any) -> Alignment:
        xp, (count, size) = namespace(self.source), self.source.shape
        if start is None:
            pose = identity(size + 1, self.source)
        elif isinstance(start, str):
            choice(start, "start", ("centroid",))
            clouds = self.sample(count), self.target.points
            before, after = (xp.sqrt(xp.sum(xp.var(cloud, axis=0))) for cloud in clouds)
            growth = after / before if self.model.generality >= 2 else 1.0
            shift = xp.mean(clouds[1], axis=0) - growth * xp.mean(clouds[0], axis=0)
            pose = affine_matrix(growth * identity(size, shift), shift)
        else:
            pose = like((start if type(start) is self.model else self.model(start)).matrix, self.source)
            if pose.shape[0] != size + 1:
                raise ValueError(f"start must be {size}-D like the points, got a {pose.shape} matrix")
            pose = like(self.frame.matrix(), pose) @ pose @ like(self.frame.matrix(inverse=True), pose)
        return Alignment(self.model, self.loss, self.limit, pose)

    def align(self, start: Any, metric: str | None, most: int) -> Alignment:
        """If the clouds do not come to touch, try again with cautious first steps, and from the centroid."""
        cloud, count, is_large = self.target, self.source.shape[0], self.target.dense
        if is_large:
            cloud = Cloud(thinned(cloud.points, _COARSE_TARGET), dense=True)
        planar = metric == "plane" or (
            metric is None and self.model.generality < 4 and cloud.texture.is_surface
        )
        points = self.sample(min(self.samples, _COARSE_SOURCE if is_large else count))
        stage = points, cloud, self.reverse(_COARSE_TARGET if is_large else count)
        budget, rest = (most - most // 4, _COARSE_REST) if is_large else (most, _SMALL_REST)
        best = self.begin(start)
        best.run(*stage, planar, budget, rest)
        # Where the noise exceeds the spacing, the nearest of all points says less than that of fewer.
        if is_noisy := is_large and cloud.texture.is_surface and not self.target.texture.is_surface:
            self.target = cloud

        def refined(coarse: Alignment) -> Alignment:
            run = dataclasses.replace(coarse, scale=min(coarse.scale, 3 * coarse.typical))
            fine = self.target, self.reverse(count)
            run.run(points, *fine, planar, min(1, most - run.iterations), _FINE_REST)  # a cheap first step
            final_rest = _SMALL_REST if is_noisy else _FINE_REST
            run.run(self.sample(self.samples), *fine, planar, most - run.iterations, final_rest)
            return run

        # The full cloud's finer spacing tells a true fit from a near miss far better than the coarse one.
        if is_large and not is_noisy and best.typical <= cloud.texture.spacing:
            finished = refined(best)
            if best.typical <= _TOUCHING * cloud.texture.spacing or self.touches(finished):
                return finished
        for again in (start, "centroid") if start is None else (start,):
            if not best.typical > _TOUCHING * cloud.texture.spacing:
                break
            run = self.begin(again)
            run.run(*stage, False, min(_CAUTIOUS_STEPS, budget // 2), rest)
            run.run(*stage, planar, budget - run.iterations, rest)
            best = run if run.typical < 0.7 * best.typical else best
        return refined(best) if is_large else best

    def touches(self, run: Alignment) -> bool:
        """Whether the nearer points are as near as sampling and noise allow.

        Outlines of like shapes need only be close, and a caller's own limit is taken as the definition.
        """
        allowed = max(self.target.texture.spacing, 0.05 * EXTENT * (self.source.shape[1] == 2), 1e-6)
        if run.typical <= allowed or math.isfinite(self.limit):
            return True
        return run.typical <= min(2 * self.source_thickness(run), 0.1 * EXTENT)

    def source_thickness(self, run: Alignment) -> float:
        count, size = self.source.shape
        growth = abs(float(determinant(run.matrix[:-1, :-1]))) ** (1 / size)
        return growth * Cloud(self.sample(count)).texture.thickness

    def only_crosses(self, run: Alignment, moved: Array, rows: Array, distances: Array) -> bool:
        """Whether points that are near the target's lie off its surface by more than noise explains.

        In sparse clouds, surfaces that merely cross have many points within a spacing of each other.
        """
        xp, texture = namespace(moved), self.target.texture
        if moved.shape[1] == 2 or not texture.is_surface or math.isfinite(self.limit):
            return False
        normals, owners = self.target.normals
        gaps = gather(normals, gather(owners, rows))[:, :3] * (gather(self.target.points, rows) - moved)
        near = distances < texture.spacing
        misses = xp.sort(xp.where(near, xp.abs(xp.sum(gaps, axis=1)), math.inf), stable=False)
        if (count := int(xp.count_nonzero(near))) == 0:
            return False
        miss = float(misses[count // 2])
        allowed = max(
            _OFF_SPACING * texture.spacing, _OFF_EXTENT * EXTENT, _OFF_THICKNESS * texture.thickness
        )
        return miss > allowed and miss > _OFF_THICKNESS * self.source_thickness(run)

    def conclude(self, run: Alignment) -> Fit:
        xp, spacing = namespace(self.source), self.target.texture.spacing
        if math.isnan(run.typical):
            reason = (
                "the closest points determine no transform: too few are in reach, or they can slide or turn"
            )
            return Fit.failed(reason, self.source, run.iterations)
        reach = min(self.limit, max(_INLIER_REACH * run.typical, 2 * spacing))
        gauges = self.sample(_GAUGES if self.target.dense else self.source.shape[0])
        moved, rows, distances = self.target.match(gauges, run.matrix, reach)
        near = xp.astype(distances < reach, xp.float64)
        estimator = transform_estimator(self.model, self.source.shape[1])
        count, total = to_numpy(xp.stack([near, distances**2]) @ near).tolist()
        if (
            count < estimator.sample_size
            or not self.touches(run)
            or self.only_crosses(run, moved, rows, distances)
        ):
            return Fit.failed(
                "the clouds do not come to touch; try a nearer start", self.source, run.iterations
            )
        source, pose = xp.asarray(self.source, copy=True), run.matrix @ like(self.frame.matrix(), near)
        return trusted(
            _CloudFit,
            _model=estimator.build(xp.reshape(run.matrix, (-1,)), [self.frame, self.frame]),
            rms=self.frame.unit * math.sqrt(total / count),
            iterations=run.iterations,
            _search=(source, pose, self.target.tree, reach),
        )


def _searchable(target: Array) -> Cloud:
    return Cloud(target, dense=target.shape[0] > 1.5 * _COARSE_TARGET)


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
    clouds do not come to touch. The inliers are the source's points that end on the target; in a
    large cloud, `rms` is that of a sample.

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
        The most source points that steer the fit, or None for all.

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
    if metric is not None:
        choice(metric, "metric", ("point", "plane") if model.generality < 4 else ("point",))
    most = integer(max_iterations, "max_iterations", least=1)
    samples = source.shape[0] if samples is None else integer(samples, "samples", least=10)
    limit = math.inf if max_distance is None else number(max_distance, "max_distance", above=0)
    needed, fewest = transform_estimator(model, size).sample_size, min(source.shape[0], target.shape[0])
    if fewest < needed:
        return Fit.failed(f"too few points: {model.__name__} needs {needed}, got {fewest}", source)

    target, (frame,) = framed(target, 1)
    if not max(-float(xp.min(target)), float(xp.max(target))) < 1e15:
        raise ValueError("target must not hold a point 1e15 times as far away as the cloud is wide")
    cloud = _searchable(target)
    if cloud.texture.has_repeats:  # as in a mesh that lists its vertices once for each face
        cloud = _searchable(without_repeats(target))
    task = _Task(source, cloud, frame, model, loss, limit / frame.unit, samples)
    return task.conclude(task.align(start, metric, most))
