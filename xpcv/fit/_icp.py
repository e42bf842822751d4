"""Iterative closest points (Besl and McKay 1992; Chen and Medioni 1992)."""

import dataclasses
import functools
import math
from typing import Literal, TypeAlias, cast

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import is_array, like, map_arrays, namespace, to_numpy
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, kth_greatest, true_positions
from xpcv.fit._clouds import Cloud, as_cloud, thinned, without_repeats
from xpcv.fit._free_motion import Contact, find_free_motion, holds_same_points, measure_contact
from xpcv.fit._icp_loop import SCALE_FACTOR, IcpLoss, IcpRun, Stage
from xpcv.fit._losses import LOSSES
from xpcv.fit._normalization import EXTENT, Normalization, normalize
from xpcv.fit._problem import is_transform, on_host_if_few, transform_estimator
from xpcv.fit._result import Fit
from xpcv.fit._ridges import Ridges, close_gaps, compare_ridges
from xpcv.fit._surfaces import evened, with_surface
from xpcv.geometry import Rigid, Transform
from xpcv.geometry._kdtree import Tree, find_covered
from xpcv.geometry._matrices import affine_matrix, apply_matrix, determinant, identity, trusted

Start: TypeAlias = Transform | ArrayLike | Literal["centroid"] | None

# A target of more points than the last is first aligned by so many source and target points.
_COARSE_SOURCE, _COARSE_TARGET, _MAX_SMALL_TARGET = 400, 4096, 6144
# The fraction of the iterations that is kept for the fine stage.
_FINE_FRACTION = 0.25
# In typical distances, how far the points may have yet to go when a stage of a large or a small cloud ends.
# The next step would be a tenth of that, and a large cloud's distances are small.
_LARGE_TOLERANCE, _SMALL_TOLERANCE = 0.5, 0.02
# Beyond this typical distance in spacings, other starts are tried, with at first so many steps onto points.
# One wins if it cuts the distance to this fraction.
_CLOSE, _CAUTIOUS_STEPS, _CLEARLY_BETTER = 0.6, 20, 0.7
# Like outlines touch at this typical distance, and noisy clouds at so many thicknesses, up to the last.
_OUTLINE_DISTANCE, _THICKNESSES, _MAX_NOISY_DISTANCE = 0.05 * EXTENT, 2.0, 0.1 * EXTENT
# A true fit leaves points off the surface by under one of these fractions. Noise gives half a thickness.
_OFF_SPACING, _OFF_EXTENT, _OFF_THICKNESS = 0.15, 0.003, 0.8
# By its dimensions: a cloud whose thickness is this fraction of its spacing has noisy normals.
_ROUGH = {2: 0.15, 3: 0.35}
_SURFACE_SCALES = (6.0, 2.0, 0.7)  # in cells, in turn
# Outlines that are only alike come within `_OUTLINE_DISTANCE` at this fraction of their points. Those that
# are the same in part coincide at this fraction of the points that run beside the other.
_ALIKE, _SAME = 0.9, 0.75
_RIDGE_STEPS = 5
_MEASURED_POINTS = 1000  # of a large cloud
_NORMALS = 256  # that show which motion is weakest
# Inliers lie within so many typical distances, about three deviations of Gaussian noise, or so many spacings.
_INLIER_DISTANCES, _INLIER_SPACINGS = 7.0, 2.0


class _CloudFit(Fit):
    """Finds its inliers when they are first read: that searches for every point, and the fit for a sample."""

    _source: Array
    _pose: Array
    _tree: Tree
    _radius: float

    @functools.cached_property
    def inliers(self) -> Array:
        return _find_inliers(self._source, self._pose, self._tree, self._radius)


@public
def _find_inliers(source: Array, pose: Array, tree: Tree, radius: float) -> Array:
    return find_covered(source, pose, tree, radius)


@dataclasses.dataclass
class _Registration:
    """What the caller asked for. The target and `max_distance` are normalised, and the source is not."""

    source: Array
    target: Cloud
    normalization: Normalization
    model: type[Transform]
    loss: IcpLoss
    max_distance: float

    def sample(self, count: int) -> Array:
        center, unit = self.normalization
        return (thinned(self.source, count) - like(center, self.source)) / unit

    def stage(self, samples: int, target: Cloud, planar: bool) -> Stage:
        count = self.source.shape[0] if target is self.target else _COARSE_TARGET
        reverse = Cloud(self.sample(count)) if self.model.generality >= 2 else None
        return Stage(self.sample(samples), target, reverse, planar)

    def begin(self, start: Start) -> IcpRun:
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
            pose = like(
                (start if type(start) is self.model else self.model(cast(Array, start))).matrix, self.source
            )
            if pose.shape[0] != size + 1:
                raise ValueError(f"start must be {size}-D like the points, got a {pose.shape} matrix")
            forward, backward = self.normalization.matrix(), self.normalization.matrix(inverse=True)
            pose = like(forward, pose) @ pose @ like(backward, pose)
        return IcpRun(self.model, self.loss, self.max_distance, pose)

    def restart(self, best: IcpRun, stage: Stage, start: Start, until: int, tolerance: float) -> IcpRun:
        """While the clouds are not close, try cautious first steps, and by default the centroid."""
        for again in (start, "centroid") if start is None else (start,):
            if not best.typical > _CLOSE * stage.target.statistics.spacing:
                break
            run = self.begin(again)
            run.iterate(stage._replace(planar=False), min(_CAUTIOUS_STEPS, until // 2), tolerance)
            run.iterate(stage, until, tolerance)
            best = run if run.typical < _CLEARLY_BETTER * best.typical else best
        return best

    def align(self, start: Start, metric: str | None, max_iterations: int, samples: int) -> IcpRun:
        """By the target's own neighbours, or by its surface where those mislead."""
        target = self.target
        if metric == "point" or self.model.generality == 4:
            return self.align_to_points(start, metric, max_iterations, samples)
        surface = with_surface(target) if target.statistics.is_scan else None
        if surface and self.touches(
            run := self.align_to_surface(surface, self.begin(start), max_iterations, samples)
        ):
            return run
        self.target = target
        run = self.align_to_points(start, metric, max_iterations, samples)  # which tries other starts
        spacing, thickness, is_surface, *_ = self.target.statistics
        is_rough = not is_surface or thickness > _ROUGH[target.points.shape[1]] * spacing
        if (
            is_rough
            and not target.statistics.is_scan
            and run.typical > 0
            and not holds_same_points(self.target, run)
        ):
            surface = with_surface(target)
        return (
            self.align_to_surface(surface, run, run.iterations + max_iterations, samples) if surface else run
        )

    def align_to_surface(self, surface: Cloud, run: IcpRun, until: int, samples: int) -> IcpRun:
        """Points may coincide by the scanner's pattern, so the loss's scale follows the cells instead."""
        self.target = surface
        stage = self.stage(self.source.shape[0], surface, True)
        source = evened(stage.source, surface.cell) if surface.statistics.is_scan else stage.source
        stage = stage._replace(source=thinned(source, samples))
        for cells in _SURFACE_SCALES:
            run.min_scale = cells * surface.cell
            run.iterate(stage, min(run.iterations + _CAUTIOUS_STEPS, until), _SMALL_TOLERANCE)
        return run

    def align_to_points(self, start: Start, metric: str | None, max_iterations: int, samples: int) -> IcpRun:
        is_large = self.target.dense
        cloud = Cloud(thinned(self.target.points, _COARSE_TARGET), dense=True) if is_large else self.target
        planar = metric == "plane" if metric else self.model.generality < 4 and cloud.statistics.is_surface
        run = self.begin(start)
        if not is_large:
            stage = self.stage(samples, cloud, planar)
            run.iterate(stage, max_iterations, _SMALL_TOLERANCE)
            return self.restart(run, stage, start, max_iterations, _SMALL_TOLERANCE)

        coarse = self.stage(min(samples, _COARSE_SOURCE), cloud, planar)
        until = max_iterations - int(_FINE_FRACTION * max_iterations)
        run.iterate(coarse, until, _LARGE_TOLERANCE)
        run = self.restart(run, coarse, start, until, _LARGE_TOLERANCE)
        # Where the noise exceeds the spacing, the nearest of all points says less than that of fewer.
        if is_noisy := cloud.statistics.is_surface and not self.target.statistics.is_surface:
            self.target = cloud
        fine = self.stage(samples, self.target, planar)
        run.scale = min(run.scale, SCALE_FACTOR * run.typical)
        cheap = fine._replace(source=coarse.source)  # the first step is long, and needs few points
        run.iterate(cheap, min(run.iterations + 1, max_iterations), _LARGE_TOLERANCE)
        run.iterate(fine, max_iterations, _SMALL_TOLERANCE if is_noisy else _LARGE_TOLERANCE)
        return run

    def source_thickness(self, run: IcpRun) -> float:
        count, size = self.source.shape
        growth = abs(float(determinant(run.matrix[:-1, :-1]))) ** (1 / size)
        return growth * Cloud(self.sample(count)).statistics.thickness

    def touches(self, run: IcpRun) -> bool:
        """Whether the nearer points are as near as sampling and noise allow, or as the caller does."""
        allowed = max(self.target.statistics.spacing, _OUTLINE_DISTANCE * (self.source.shape[1] == 2), 1e-6)
        if run.typical <= allowed or math.isfinite(self.max_distance):
            return True
        return run.typical <= min(_THICKNESSES * self.source_thickness(run), _MAX_NOISY_DISTANCE)

    def only_crosses(self, run: IcpRun, contact: Contact) -> bool:
        """Whether points that are near the target's lie off its surface by more than noise explains.

        Surfaces that merely cross have points near each other too. Those that are only alike are excused
        if they typically come within the caller's `max_distance`.
        """
        spacing, thickness, is_surface, *_ = self.target.statistics
        if not is_surface or run.typical < self.max_distance < math.inf:
            return False
        if self.source.shape[1] == 2:
            return self.outlines_part(run)
        spacing = min(spacing, self.max_distance)
        offsets = contact.offsets[contact.distances < spacing]
        if (count := offsets.shape[0]) == 0:
            return False
        offset = float(kth_greatest(offsets[None, :], (count - 1) // 2)[0])
        allowed = max(_OFF_SPACING * spacing, _OFF_EXTENT * EXTENT, _OFF_THICKNESS * thickness)
        return offset > allowed and offset > _OFF_THICKNESS * self.source_thickness(run)

    def outlines_part(self, run: IcpRun) -> bool:
        """Whether outlines are neither alike all along, nor the same wherever they run side by side."""
        spacing, thickness, _, gap, *_ = self.target.statistics
        _, _, distances, offsets = measure_contact(self.sample(_MEASURED_POINTS), self.target, run.matrix)
        if (distances < max(_OUTLINE_DISTANCE, gap)).mean() > _ALIKE:
            return False
        beside = offsets[(distances < 2 * _MAX_NOISY_DISTANCE) & (distances**2 - offsets**2 < spacing**2)]
        allowed = max(_OFF_SPACING * spacing, _OFF_EXTENT * EXTENT, thickness, self.source_thickness(run))
        return bool((beside < 2 * allowed).mean() < _SAME)

    def align_ridges(self, run: IcpRun) -> Ridges | None:
        """Nearest points hardly pull within the band of a noisy outline, so finish by the middle lines."""
        target = self.target
        is_clean = target.statistics.is_surface and not target.cell
        if self.source.shape[1] != 2 or is_clean or holds_same_points(target, run):
            return None
        clouds = self.sample(_MEASURED_POINTS), thinned(target.points, _MEASURED_POINTS)
        source, points, matrix = to_numpy((*clouds, run.matrix))
        ridges = compare_ridges(apply_matrix(matrix, source), points)
        for _ in range(_RIDGE_STEPS):
            if ridges:
                matrix = close_gaps(ridges, self.model.generality) @ matrix
                ridges = compare_ridges(apply_matrix(matrix, source), points)
        if ridges:
            run.matrix = like(matrix, run.matrix)
        return ridges

    def ridges_part(self, run: IcpRun, ridges: Ridges) -> bool:
        """`outlines_part`, for the middle lines."""
        is_alike = ridges.share * (ridges.gaps < _OUTLINE_DISTANCE).mean() > _ALIKE
        if is_alike or run.typical < self.max_distance < math.inf:
            return False
        return bool((ridges.gaps < 2 * (ridges.errors + _OFF_EXTENT * EXTENT)).mean() < _SAME)

    def conclude(self, run: IcpRun) -> Fit:
        xp, source, target = namespace(self.source), self.source, self.target
        if math.isnan(run.typical):
            reason = (
                "the closest points determine no transform: too few are in range, or they can slide or turn"
            )
            return Fit.failed(reason, source, run.iterations)
        ridges = self.align_ridges(run)
        radius = max(_INLIER_DISTANCES * run.typical, _INLIER_SPACINGS * target.statistics.spacing)
        radius = min(radius, self.max_distance)
        measured = self.sample(_MEASURED_POINTS if target.dense and not target.cell else source.shape[0])
        if target.cell:
            measured = thinned(
                evened(measured, target.cell) if target.statistics.is_scan else measured, 4 * _MEASURED_POINTS
            )
        contact = measure_contact(measured, target, run.matrix, radius)
        inliers = true_positions(contact.distances < radius)
        estimator = transform_estimator(self.model, source.shape[1])
        if (
            inliers.shape[0] < estimator.sample_size
            or not self.touches(run)
            or self.only_crosses(run, contact)
            or (ridges and self.ridges_part(run, ridges))
        ):
            return Fit.failed("the clouds do not come to touch; try a nearer start", source, run.iterations)
        distances, few = (
            gather(contact.distances, inliers),
            inliers if target.cell else thinned(inliers, _NORMALS),
        )
        points, normals = gather(contact.points, few), gather(contact.normals, few)
        motion = find_free_motion(measured, target, run, points, normals)
        if not motion and ridges:
            motion = find_free_motion(measured, target, run, ridges.points, ridges.normals)
        if motion:
            reason = f"the clouds determine no transform: they can {motion} and still fit as well"
            return Fit.failed(reason, source, run.iterations)

        model = estimator.build(to_numpy(run.matrix).reshape(-1), [self.normalization] * 2)
        return trusted(
            _CloudFit,
            _model=map_arrays(lambda array: like(array, source), model),
            rms=self.normalization.unit * math.sqrt(float(distances @ distances) / inliers.shape[0]),
            iterations=run.iterations,
            _source=xp.asarray(source, copy=True),
            _pose=run.matrix @ like(self.normalization.matrix(), source),
            _tree=target.tree,
            _radius=radius,
        )


def _searchable(target: Array) -> tuple[Cloud, Normalization]:
    xp, (target, (normalization,)) = namespace(target), normalize(target)
    if not max(-float(xp.min(target)), float(xp.max(target))) < 1e15:
        raise ValueError("target must not hold a point 1e15 times as far away as the cloud is wide")
    cloud = Cloud(target, dense=target.shape[0] > _MAX_SMALL_TARGET)
    if cloud.statistics.has_repeats:  # as in a mesh that lists its vertices once for each face
        target = without_repeats(target)
        cloud = Cloud(target, dense=target.shape[0] > _MAX_SMALL_TARGET)
    return cloud, normalization


@public
def icp(
    source: ArrayLike,
    target: ArrayLike,
    *,
    model: type[Transform] = Rigid,
    start: Start = None,
    metric: Literal["point", "plane"] | None = None,
    loss: IcpLoss = "geman_mcclure",
    max_distance: float | None = None,
    max_iterations: int = 100,
    samples: int | None = 2000,
) -> Fit:
    """The transform that lays `source` on `target`, with no matches given. They may overlap only in part.

    The method is local. It fails if the clouds do not come to touch, or if they fit as well after sliding or
    turning, as two pipes do.

    Parameters
    ----------
    source, target : array, shape (N, 2) or (N, 3), or bool array, shape (H, W)
        Points, or edge images.
    model : class
        A transform class of `xpcv.geometry`.
    start : Transform or "centroid", optional
        "centroid" matches centres and, if the model can, sizes. By default the identity, and if that leaves
        the clouds apart, the centroid.
    metric : {"point", "plane"}, optional
        The distance to the nearest point, or to its tangent. By default "plane" if the target is a curved
        surface or outline.
    loss : str
        One of those of `robust`, "sparse" for a p-norm with p = 0.4, or "squared".
    max_distance : float, optional
        Points farther than this from the target are ignored. Give it to align shapes that are only alike.
    max_iterations : int
        The most steps from one start.
    samples : int or None
        The most source points that steer the fit, or None for all.

    Returns
    -------
    fit : Fit
        Its inliers are the source's points that end on the target. In a large cloud, `rms` is that of a
        sample.

    Examples
    --------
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
    namespace(source, target)
    size = source.shape[1]
    if target.shape[1] != size or (model.generality == 4 and size == 3):
        raise ValueError(f"a {model.__name__} cannot map {size}-D points to {target.shape[1]}-D ones")
    choice(loss, "loss", (*LOSSES, "sparse", "squared"))
    if metric is not None:
        choice(metric, "metric", ("point", "plane") if model.generality < 4 else ("point",))
    max_iterations = integer(max_iterations, "max_iterations", least=1)
    samples = source.shape[0] if samples is None else integer(samples, "samples", least=10)
    max_distance = math.inf if max_distance is None else number(max_distance, "max_distance", above=0)
    needed, fewest = transform_estimator(model, size).sample_size, min(source.shape[0], target.shape[0])
    if fewest < needed:
        return Fit.failed(f"too few points: {model.__name__} needs {needed}, got {fewest}", source)

    def register(source: Array, target: Array, start: Start) -> Fit:
        cloud, normalization = _searchable(target)
        task = _Registration(source, cloud, normalization, model, loss, max_distance / normalization.unit)
        return task.conclude(task.align(start, metric, max_iterations, samples))

    return on_host_if_few(register, max(source, target, key=lambda each: each.shape[0]))(
        source, target, start
    )
