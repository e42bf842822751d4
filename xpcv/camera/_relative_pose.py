"""The pose between two known cameras, from matched pixels."""

import math

from xpcv._typing import Array, ArrayLike, Rng
from xpcv.backend.arrays import host_namespace as xp
from xpcv.backend.arrays import like, namespace
from xpcv.backend.checks import as_points, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, host_step
from xpcv.camera._five_point import five_point
from xpcv.camera._pinhole import Camera, as_camera
from xpcv.camera._pose_estimator import (
    DAMPING,
    GENERATORS,
    OPTIMIZATION,
    PoseEstimator,
    gauss_newton,
    join,
    linearized,
    packed,
    split,
    turns,
)
from xpcv.fit._clouds import ANY_DISTANCE, thinned
from xpcv.fit._estimator import Hypothesis, SearchOptions, Support, finite
from xpcv.fit._losses import MEDIAN_LENGTH
from xpcv.fit._normalization import Normalization, normalize
from xpcv.fit._problem import Problem
from xpcv.fit._ransac import fit_problem
from xpcv.fit._ransac_loop import draw_samples, optimize_locally, refine_models, sampling_key, score_models
from xpcv.fit._result import Fit
from xpcv.fit._significance import is_significant
from xpcv.geometry import Rigid
from xpcv.geometry._kdtree import as_searchable, build_tree, find_neighbors
from xpcv.geometry._matrices import (
    affine_matrix,
    cross_matrix,
    invert,
    nearest_rotation,
    trusted,
)

# A row holds both pixels, both unit rays, and each ray's derivatives by its pixel's x and y. So Sampson's
# distance holds for any lens.
_A, _B, _BY_A, _BY_B = slice(4, 7), slice(7, 10), slice(10, 16), slice(16, 22)
# In thresholds: how far noise may put a distant point beyond infinity, and the parallax that shows depth.
_SLACK, _MIN_PARALLAX = 2.0, 3.0
# A rival is sought among so many samples of inliers, differs by this angle, and starts with this support.
_RIVAL_SAMPLES, _RIVAL_ANGLE, _RIVAL_SUPPORT = 12, math.radians(5), 0.7
# The best of those contends, and so does any with this fraction of the winner's score, as a plane's twin has.
_TWIN_SCORE = 0.95
# Coherent matches share the most of so many neighbours. They are half the inliers, or at least so many, and
# come from at most so many rows.
_NEIGHBORS, _MIN_COHERENT, _MAX_COMPARED = 8, 50, 2000
# They give so many samples, and judge poses under a threshold of so many deviations of the noise.
_SAMPLES, _SHARP_DEVIATIONS = 64, 2.0
# After so many steps, one of two poses must lead by this many standard deviations.
_RIVAL_STEPS, _DEVIATIONS = 6, 2.2
# It must lead by more if at most so many matches fit only one of them.
_LUCKY_MATCHES, _DEVIATIONS_OF_TWINS = 1, 3.0


def _rays(camera: Camera, pixels: Array, unit: float) -> tuple[Array, Array]:
    """Unit rays, and their (N, 2, 3) derivatives by pixels of that unit, on the plane that each ends in."""
    seen, jacobian = linearized(camera, pixels)
    length = xp.linalg.vector_norm(seen, axis=1, keepdims=True)
    return seen / length, invert(jacobian).mT @ xp.eye(2, 3) * (unit / length[..., None])


def _differ(models: Array, model: Array) -> Array:
    turn, travel = (models[:, :9] @ model[0, :9] - 1) / 2, models[:, 9:] @ model[0, 9:]
    return xp.minimum(turn, travel) < math.cos(_RIVAL_ANGLE)


def _coherent(points: Array, count: int) -> Array:
    """The `count` matches whose neighbours in one photo are most often so in the other (Ma et al. 2019)."""
    sides = as_searchable(points[:, :2]), as_searchable(points[:, 2:4])
    size = min(_NEIGHBORS + 1, len(points))
    a, b = (find_neighbors(side, build_tree(side), size, ANY_DISTANCE).T.copy() for side in sides)
    return points[xp.argsort(-(a[:, None] == b).sum(axis=(0, 1)), stable=True)[:count]]


def _epipolar(points: Array, matrices: Array) -> tuple[Array, Array]:
    """For (..., 3, 3) matrices: the (..., N) bᵀ E a, and their (..., 4, N) derivatives by the pixels."""
    xp, a, b = namespace(points), points[:, _A].mT, points[:, _B].mT
    by_a, by_b = (xp.reshape(points[:, part].mT, (2, 3, -1)) for part in (_BY_A, _BY_B))
    in_a, in_b = matrices.mT @ b, matrices @ a
    slopes = [xp.sum(by * line[..., None, :, :], axis=-2) for by, line in ((by_a, in_a), (by_b, in_b))]
    return xp.sum(b * in_b, axis=-2), xp.concat(slopes, axis=-2)


@op("relative_pose")
def epipolar_errors(points: Array, models: Array, slack: float) -> Array:
    """(M, N) squared Sampson distances, which are infinite for points behind a camera."""
    xp, (rotations, shifts), a, b = namespace(points), split(models), points[:, _A].mT, points[:, _B].mT
    skew = cross_matrix(shifts)
    values, slopes = _epipolar(points, essential := skew @ rotations)
    # A point ahead of both cameras stays on its side of the baseline, and moves toward the epipole.
    side, parallax = xp.sum((skew @ b) * (essential @ a), axis=1), shifts[:, None, :] @ (b - rotations @ a)
    ahead = (side > -(slack**2)) & (parallax[:, 0, :] > -slack)
    return xp.where(ahead, values**2 / xp.sum(slopes**2, axis=1), math.inf)


@op("relative_pose")
def step_poses(points: Array, models: Array, weights: Array, damping: float) -> Array:
    """A Gauss-Newton step on the weighted Sampson distances, which keeps the shifts of length 1."""
    xp, (rotations, shifts) = namespace(points), split(models)
    skew, tangents = (
        cross_matrix(shifts)[:, None, ...],
        xp.linalg.svd(finite(shifts)[:, None, :])[2][:, 1:, :],
    )
    changes = xp.concat([skew @ like(GENERATORS, points), cross_matrix(tangents), skew], axis=1)
    values, slopes = _epipolar(points, changes @ rotations[:, None, ...])
    lengths = xp.sum(slopes * slopes[:, 5:, ...], axis=2)
    values[:, :5, :] -= lengths[:, :5, :] * (values[:, 5:, :] / lengths[:, 5:, :])
    step = gauss_newton(values / lengths[:, 5:, :] ** 0.5, weights, damping)
    shifts = shifts + (step[:, None, 3:] @ tangents)[:, 0, :]
    return join(turns(step[:, :3]) @ rotations, shifts / xp.linalg.vector_norm(shifts, axis=1, keepdims=True))


class RelativePoseEstimator(PoseEstimator):
    """The five-point solver, and Gauss-Newton steps on the Sampson distance of points that lie ahead."""

    name, sides = "relative pose", 2
    sample_size = min_points = 5
    first_round = 48

    def __init__(self, angle: float) -> None:
        self.angle = angle  # the threshold, in radians

    def solve_minimal(self, samples: Array) -> Array:
        return packed(five_point(samples[..., _A], samples[..., _B], _SLACK * self.angle), len(samples))

    def squared_residuals(self, models: Array, points: Array) -> Array:
        return epipolar_errors(points, models, _SLACK * self.angle)

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        return step_poses(points, models, weights, DAMPING)

    def build(self, model: Array, normalizations: list[Normalization]) -> Rigid:
        return trusted(Rigid, matrix=affine_matrix(nearest_rotation(model[:9].reshape(3, 3)), model[9:]))

    def is_degenerate(
        self, points: Array, support: Support, threshold: float, options: SearchOptions
    ) -> bool:
        spread = support.squares / support.size
        return any(self.is_too_thin(points[:, at : at + 2], support.inliers, spread) for at in (0, 2))

    def _shows_depth(self, points: Array, inliers: Array) -> bool:
        """Whether more matches fit than chance allows, among those that no rotation explains."""
        a, b, weights = finite(points[:, _A]), finite(points[:, _B]), 1.0 * inliers
        for _ in range(4):
            parallax = xp.linalg.vector_norm(b - a @ nearest_rotation((b.T * weights) @ a).T, axis=1)
            parallax = parallax / self.angle
            weights = inliers / (1 + parallax**2)
        moved = parallax > _MIN_PARALLAX
        if not moved.any():
            return False
        chance = float(xp.mean(xp.asin(math.sqrt(2) / parallax[moved]))) * 2 / math.pi
        return is_significant(int(xp.sum(moved & inliers)), int(xp.sum(moved)), 2, chance)

    def resolve_degeneracy(
        self, points: Array, best: Hypothesis, threshold: float, options: SearchOptions
    ) -> Hypothesis | str:
        """Repeated patterns, such as windows, give false matches that nearly fit, and draw the pose aside.

        They are less exact and less coherent than true ones, so the coherent ones choose among nearby poses.
        """
        if best.model is None or best.inliers <= self.sample_size:
            return best
        errors = self.squared_residuals(best.model, points)[0]
        if not self._shows_depth(points, inliers := errors < threshold**2):
            return "the matches show no depth beyond chance: the camera only turned, or they are false"
        few = thinned(points, _MAX_COMPARED)
        coherent = _coherent(
            few, max(best.inliers * len(few) // len(points) // 2, min(best.inliers, _MIN_COHERENT))
        )
        samples = [
            gather(rows, draw_samples(rows, options.key, 0, count, self.sample_size))
            for rows, count in ((points[inliers], _RIVAL_SAMPLES), (coherent, _SAMPLES))
        ]
        others = self.solve_minimal(xp.concat(samples))
        if (model := self._face_rival(points, best, best.model, others, threshold)) is None:
            return "two poses explain the matches equally well, as when they lie on one plane or line"
        noise = math.sqrt(xp.median(errors[inliers])) / MEDIAN_LENGTH[1]
        sharp = min(_SHARP_DEVIATIONS * noise + 1e-3 * threshold, threshold)
        others = others[~_differ(others, model) & xp.isfinite(others[:, 0])]
        if len(others):
            scores = score_models(coherent, self, others, OPTIMIZATION.leniency * sharp)[:, 0]
            others = others[xp.argsort(-scores, stable=True)[: OPTIMIZATION.candidates]]
        found = optimize_locally(coherent, self, xp.concat([model, others]), sharp, OPTIMIZATION)[0]
        return best._replace(model=model if _differ(found, model)[0] else found)

    def _face_rival(
        self, points: Array, best: Hypothesis, model: Array, rivals: Array, threshold: float
    ) -> Array | None:
        """A plane allows two poses. Matches off it, or behind a camera in one, may tell them apart."""
        if not len(rivals := rivals[_differ(rivals, model)]):
            return model
        counts = score_models(points, self, rivals, OPTIMIZATION.leniency * threshold)[:, 1]
        if counts.max() < _RIVAL_SUPPORT * best.inliers:
            return model
        # All are refitted to the end, or a rougher one would lose for that alone.
        rivals = rivals[xp.argsort(-counts, stable=True)[: OPTIMIZATION.candidates]]
        rivals = refine_models(points, self, rivals, (3 * threshold, 1.5 * threshold), OPTIMIZATION.softness)
        refits = refine_models(points, self, xp.concat([model, rivals]), (threshold,) * _RIVAL_STEPS, 0.0)
        scores = score_models(points, self, refits, threshold)[:, 0]
        contends = _differ(refits, refits) & (scores >= xp.minimum(scores[1:].max(), _TWIN_SCORE * scores[0]))
        if not contends.any():
            return model
        rival = refits[[xp.argmax(scores * contends)]]
        # Paired tests: on the matches that fit one and lie clearly off the other, and on the scores.
        errors = self.squared_residuals(xp.concat([refits[:1], rival]), points) / threshold**2
        terms = xp.stack([(errors < 1) & (errors[::-1] > _MIN_PARALLAX**2), xp.fmax(1 - errors, 0)])
        gains = terms[:, 0] - terms[:, 1]
        lead = max(gains.sum(axis=1) / xp.sqrt(xp.sum(gains**2, axis=1) + 1e-9), key=abs)
        # Where both fit the same matches, only the noise is left to lead by chance.
        needed = _DEVIATIONS if xp.count_nonzero(gains[0]) > _LUCKY_MATCHES else _DEVIATIONS_OF_TWINS
        return None if abs(lead) <= needed else model if lead > 0 else rival


@host_step
def _relative_pose(
    pixels_a: ArrayLike, pixels_b: ArrayLike, cameras: list[Camera], threshold: float, key: int
) -> Fit:
    pixels = as_points(pixels_a, "pixels_a"), as_points(pixels_b, "pixels_b")
    if (count := len(pixels[0])) != len(pixels[1]):
        raise ValueError(f"pixels_a and pixels_b must have one length, got {count} and {len(pixels[1])}")
    scaled, normalizations = normalize(*pixels, shared_unit=True)
    (a, by_a), (b, by_b) = (_rays(cameras[i], pixels[i], normalizations[0].unit) for i in range(2))
    rows = xp.concat([scaled, a, b, by_a.reshape(count, 6), by_b.reshape(count, 6)], axis=1)
    estimator = RelativePoseEstimator(threshold / min(float(each.K[0, 0]) for each in cameras))
    return fit_problem(
        Problem(estimator, xp.asfortranarray(rows), normalizations), threshold, key, OPTIMIZATION
    )


@public
def relative_pose(
    pixels_a: ArrayLike,
    pixels_b: ArrayLike,
    camera_a: Camera | ArrayLike,
    camera_b: Camera | ArrayLike,
    *,
    threshold: float = 1.0,
    rng: Rng = 0,
) -> Fit:
    """Find how a camera moved between two photos, by RANSAC with the five-point method.

    Parameters
    ----------
    pixels_a, pixels_b : array, shape (N, 2)
        Matched pixels, of which many may be false.
    camera_a, camera_b : Camera
        The lenses. Their poses are not used.
    threshold : float
        An inlier's greatest Sampson distance, in pixels of the photos as they were taken.

    Returns
    -------
    fit : Fit
        Its model is the `Rigid` from a's frame to b's, with a translation of length 1. It fails if the
        camera only turned, or if two poses fit equally well. It is solved on the host.
    """
    cameras, threshold = [as_camera(camera_a), as_camera(camera_b)], number(threshold, "threshold", above=0)
    return _relative_pose(pixels_a, pixels_b, cameras, threshold, sampling_key(rng))
