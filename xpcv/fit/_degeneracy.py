"""Data that fit a model well and still do not determine it."""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather, true_positions
from xpcv.fit._closed_forms import FlatEstimator
from xpcv.fit._estimator import Estimator, finite, moments
from xpcv.fit._problem import Problem
from xpcv.fit._projective import HomographyEstimator, ParallaxEstimator
from xpcv.fit._ransac_loop import Best, Effort, Plan, optimize_locally, search
from xpcv.fit._significance import Support, chance_of_fitting, is_significant
from xpcv.geometry._homogeneous import with_ones

FLAT_SCENE = (
    "the scene is flat, or the camera only turned: one homography explains the matches, "
    "so they determine no fundamental matrix"
)
# A plane that holds this share of a fundamental matrix's inliers may have misled the search.
_DOMINANT = 0.6
# The most chance of fitting that a match has if it lies three thresholds off the plane.
_LUCKY_DIRECTION = 0.32
_QUICK = Effort(candidates=1, shrinking=(2.0, 1.0, 1.0))


def is_too_thin(problem: Problem, weights: Array, mean_square: float) -> bool:
    """Whether, in a direction that the model needs, the weighted points spread no more than their noise."""
    xp, estimator = namespace(weights), problem.estimator
    if estimator.span < 2:
        return False
    points = problem.points[:, -len(problem.frames[-1].center) :]
    variances = to_numpy(xp.linalg.eigvalsh(moments(points, weights)[1])).tolist()
    return bool(
        variances[-estimator.span] < max(min(3 * mean_square, 1e-3 * variances[-1]), 1e-12 * variances[-1])
    )


def rests_on_a_line(problem: Problem, support: Support, threshold: float, plan: Plan) -> bool:
    """Whether a 2-D transform's inliers are collinear, but for as many as chance would add."""
    if support.slivers < 7:
        return False
    landed = gather(problem.points[:, 2:], true_positions(support.inliers))
    plan = Plan(plan.key, plan.confidence, 64)
    on_line = Best(*search(landed, FlatEstimator(2), support.precision(threshold), plan)).inliers
    chance = chance_of_fitting(problem, support, threshold)
    free = problem.estimator.sample_size - 2
    off_line = support.size - on_line
    if on_line <= max(3, off_line):
        return False
    if support.size == problem.points.shape[0]:
        return off_line < free
    return not is_significant(off_line, problem.points.shape[0] - on_line, free, chance)


def explained_by_a_plane(problem: Problem, weights: Array, mean_square: float) -> bool:
    """Whether a homography fits weighted matches about as well as their fundamental matrix does."""
    xp, plane, points = namespace(weights), HomographyEstimator(), problem.points
    errors = plane.squared_residuals(plane.solve(points[None, ...], weights[None, :]), points)[0, :]
    transfer = float(xp.sum(xp.where(weights > 0, weights * errors, 0.0)) / xp.sum(weights))
    count = int(xp.count_nonzero(weights))
    # With noise alone, the squared transfer distance is four times the squared Sampson distance.
    spare = max(count - 7, 1)
    return transfer < 1e-12 + min(4 * (1.5 + 6 / math.sqrt(spare)) * mean_square * count / spare, 1e-3)


@op("degeneracy")
def distances_to(points: Array, estimator: Estimator, model: Array) -> Array:
    """The (N,) residuals of a (1, P) model."""
    return namespace(points).sqrt(estimator.squared_residuals(model, points)[0, :])


@op("degeneracy")
def tally_parallax(points: Array, model: Array, parallax: Array, threshold: float) -> Array:
    """For matches a little and far off a plane: how many lie on their epipolar lines, how many there are,
    and how many would by chance. Such a line passes the plane's prediction, so that is a direction's chance.
    """
    xp = namespace(points)
    lines = with_ones(points[:, :2]) @ xp.reshape(model, (3, 3)).mT
    miss = xp.abs(xp.sum(lines * with_ones(points[:, 2:]), axis=1)) / xp.hypot(lines[:, 0], lines[:, 1])
    near = miss < 2 * threshold
    noise = xp.sqrt(xp.sum(xp.where(near, miss**2, 0.0)) / xp.sum(xp.astype(near, xp.float64)))
    tolerance = 2 * noise + 1e-3 * threshold
    chance = xp.asin(xp.minimum(tolerance / parallax, 1.0)) * (2 / math.pi)
    # Many matches with a little parallax are evidence, and so are a few with much.
    beyond = xp.astype(parallax > like([[2.0], [6.0]], points) * tolerance, xp.float64)
    columns = xp.stack([xp.astype(miss < tolerance, xp.float64), xp.ones_like(miss), finite(chance)], axis=1)
    return beyond @ columns


def _shows_depth(points: Array, model: Array, parallax: Array, threshold: float) -> bool:
    tallies = to_numpy(tally_parallax(points, model, parallax, threshold)).tolist()
    return any(is_significant(hits, total, 2, chances / max(total, 1)) for hits, total, chances in tallies)


def look_past_plane(problem: Problem, best: Best, threshold: float, plan: Plan) -> Best | None:
    """The fundamental matrix, sought again off the dominant plane if there is one. None if all is flat.

    Five matches on a plane and any two others give a matrix that the whole plane supports, so the search
    may have stopped at a wrong one (Chum, Werner and Matas 2005).
    """
    estimator, points, plane = problem.estimator, problem.points, HomographyEstimator()
    supporters = points
    if best.model is not None:
        supporters = points[distances_to(points, estimator, best.model) < threshold]
    if supporters.shape[0] < estimator.sample_size:
        return best
    flat = Best(*search(supporters, plane, 3 * threshold, Plan(plan.key, plan.confidence, 32, effort=_QUICK)))
    if flat.model is None or flat.inliers < max(_DOMINANT * supporters.shape[0], 6):
        return best
    parallax = distances_to(points, plane, flat.model)
    others, off_plane = points[parallax > 3 * threshold], best.inliers - flat.inliers
    if 2 * off_plane > others.shape[0] and is_significant(off_plane, others.shape[0], 2, _LUCKY_DIRECTION):
        return best
    if others.shape[0] > 2:
        plan = Plan(plan.key, plan.confidence, plan.most, off_plane, effort=Effort(1.0, 1, ()))
        if (found := search(others, ParallaxEstimator(flat.model), 1.5 * threshold, plan)[0]) is not None:
            refit = optimize_locally(points, estimator, found, threshold, Effort())
            best = best.against(refit[:, :-2], *to_numpy(refit)[0, -2:].tolist())
    return best if best.model is not None and _shows_depth(points, best.model, parallax, threshold) else None
