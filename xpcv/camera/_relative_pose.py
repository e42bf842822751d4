"""The pose between two known cameras, from matched pixels."""

import math

from xpcv._typing import Array, ArrayLike, Rng
from xpcv.backend.arrays import host_namespace as xp
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import as_points, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import host_step
from xpcv.camera._five_point import five_point
from xpcv.camera._pinhole import Camera, as_camera
from xpcv.camera._pose_estimator import (
    GENERATORS,
    OPTIMIZATION,
    PoseEstimator,
    gauss_newton,
    join,
    linearized,
    packed,
    skew_of,
    split,
    turns,
)
from xpcv.fit._estimator import Hypothesis, SearchOptions, Support, finite
from xpcv.fit._normalization import Normalization, normalize
from xpcv.fit._problem import Problem
from xpcv.fit._ransac import fit_problem
from xpcv.fit._ransac_loop import optimize_locally, propose_models, sampling_key, score_models
from xpcv.fit._result import Fit
from xpcv.fit._significance import is_significant
from xpcv.geometry import Rigid
from xpcv.geometry._matrices import (
    affine_matrix,
    invert,
    nearest_rotation,
    trusted,
)

# A row holds both pixels, both unit rays, and five vectors whose products with an essential matrix are the
# epipolar error and its derivatives by the four coordinates. So Sampson's distance holds for any lens.
_A, _B, _PRODUCTS = slice(4, 7), slice(7, 10), slice(10, 19)
# In thresholds: how far noise may put a distant point beyond infinity, and the parallax that shows depth.
_SLACK, _MIN_PARALLAX = 2.0, 3.0
# A rival is sought among so many samples of inliers, differs by this angle, and starts with this support.
_RIVAL_SAMPLES, _RIVAL_ANGLE, _RIVAL_SUPPORT = 12, math.radians(5), 0.7
# One of two poses must lead by this many standard deviations.
_DEVIATIONS = 2.2


def _rays(camera: Camera, pixels: Array, unit: float) -> tuple[Array, Array]:
    """Unit rays, and their (N, 2, 3) derivatives by pixels of that unit, on the plane that each ends in."""
    seen, jacobian = linearized(camera, pixels)
    length = xp.linalg.vector_norm(seen, axis=1, keepdims=True)
    return seen / length, invert(jacobian).mT @ xp.eye(2, 3) * (unit / length[..., None])


def _differ(models: Array, model: Array) -> Array:
    turn, travel = (models[:, :9] @ model[0, :9] - 1) / 2, models[:, 9:] @ model[0, 9:]
    return xp.minimum(turn, travel) < math.cos(_RIVAL_ANGLE)


@op("relative_pose")
def epipolar_errors(points: Array, forms: Array, slack: float) -> Array:
    """(M, N) squared Sampson distances, which are infinite for points behind a camera.

    Each of the (M, 27) forms is an essential matrix, and the two linear tests of whether a point is ahead.
    """
    terms = [forms[:, :9] @ points[:, at : at + 9].mT for at in range(10, 55, 9)]
    errors = terms[0] ** 2 / (terms[1] ** 2 + terms[2] ** 2 + terms[3] ** 2 + terms[4] ** 2)
    side, parallax = forms[:, 9:18] @ points[:, _PRODUCTS].mT, forms[:, 18:] @ points[:, 4:13].mT
    return namespace(points).where((side > -(slack**2)) & (parallax > -slack), errors, math.inf)


@op("relative_pose")
def epipolar_rows(points: Array, changes: Array) -> Array:
    """(M, 6, N): the Sampson distance's derivatives, and itself, for five changes of a matrix, and itself."""
    value, *slopes = (changes @ points[:, at : at + 9].mT for at in range(10, 55, 9))
    first, *others = (slope * slope[:, 5:, :] for slope in slopes)
    lengths = sum(others, first)
    value[:, :5, :] -= lengths[:, :5, :] * (value[:, 5:, :] / lengths[:, 5:, :])
    return value / lengths[:, 5:, :] ** 0.5


class RelativePoseEstimator(PoseEstimator):
    """The five-point solver, and Gauss-Newton steps on the Sampson distance of points that lie ahead."""

    name, sides = "relative pose", 2
    sample_size = min_points = 5

    def __init__(self, angle: float) -> None:
        self.angle = angle  # the threshold, in radians

    def solve_minimal(self, samples: Array) -> Array:
        return packed(
            join(*five_point(samples[..., _A], samples[..., _B], _SLACK * self.angle)), len(samples)
        )

    def squared_residuals(self, models: Array, points: Array) -> Array:
        rotations, shifts = split(models)
        skew = skew_of(shifts)
        essential = skew @ rotations
        # A point ahead of both cameras stays on its side of the baseline, and moves toward the epipole.
        parts = (
            essential,
            skew.mT @ essential,
            -(shifts[:, None] @ rotations),
            shifts[:, None],
            0 * skew[:, :1],
        )
        return epipolar_errors(points, xp.concat(parts, axis=1).reshape(-1, 27), _SLACK * self.angle)

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        rotations, shifts = split(models)
        skew, tangents = skew_of(shifts), xp.linalg.svd(finite(shifts)[:, None])[2][:, 1:]
        changes = xp.concat([skew[:, None] @ GENERATORS, skew_of(tangents), skew[:, None]], axis=1)
        step = gauss_newton(epipolar_rows(points, (changes @ rotations[:, None]).reshape(-1, 6, 9)), weights)
        shifts = shifts + (step[:, None, 3:] @ tangents)[:, 0]
        shifts = shifts / xp.linalg.vector_norm(shifts, axis=1, keepdims=True)
        return join(turns(step[:, :3]) @ rotations, shifts)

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
        """A plane allows two poses. Only matches off it, or behind a camera in one, tell them apart."""
        if best.model is None or best.inliers <= self.sample_size:
            return best
        inliers = self.squared_residuals(best.model, points)[0] < threshold**2
        if not self._shows_depth(points, inliers):
            return "the matches show no depth beyond chance: the camera only turned, or they are false"
        rivals = propose_models(points[inliers], self, options.key, 0, _RIVAL_SAMPLES, self.sample_size)
        if not len(rivals := rivals[_differ(rivals, best.model)]):
            return best
        counts = score_models(points, self, rivals, OPTIMIZATION.leniency * threshold)[:, 1]
        if counts.max() < _RIVAL_SUPPORT * best.inliers:
            return best
        rival, (score, count) = optimize_locally(
            points, self, rivals[[counts.argmax()]], threshold, OPTIMIZATION
        )
        if _differ(rival, best.model)[0]:
            # Paired tests: on the matches that fit one and lie clearly off the other, and on the scores.
            errors = self.squared_residuals(xp.concat([best.model, rival]), points) / threshold**2
            terms = xp.stack([(errors < 1) & (errors[::-1] > _MIN_PARALLAX**2), xp.fmax(1 - errors, 0)])
            gains = terms[:, 0] - terms[:, 1]
            lead = max(gains.sum(axis=1) / xp.sqrt(xp.sum(gains**2, axis=1) + 1e-9), key=abs)
            if abs(lead) <= _DEVIATIONS:
                return "two poses explain the matches equally well, as when they lie on one plane or line"
            if lead > 0:
                return best
        elif not best.loses_to(score):
            return best
        return Hypothesis(rival, float(score), round(count))


@host_step
def _relative_pose(
    pixels_a: ArrayLike, pixels_b: ArrayLike, cameras: list[Camera], threshold: float, key: int
) -> Fit:
    pixels = as_points(pixels_a, "pixels_a"), as_points(pixels_b, "pixels_b")
    if (count := len(pixels[0])) != len(pixels[1]):
        raise ValueError(f"pixels_a and pixels_b must have one length, got {count} and {len(pixels[1])}")
    scaled, normalizations = normalize(*pixels, shared_unit=True)
    (a, by_a), (b, by_b) = (_rays(cameras[i], pixels[i], normalizations[0].unit) for i in range(2))
    left = xp.concat([xp.stack([b, b, b], axis=1), by_b], axis=1)
    right = xp.concat([a[:, None], by_a, xp.stack([a, a], axis=1)], axis=1)
    rows = xp.concat([scaled, a, b, (left[..., None] * right[..., None, :]).reshape(count, 45)], axis=1)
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
