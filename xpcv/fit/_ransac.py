"""RANSAC (Fischler and Bolles 1981), for any model."""

import dataclasses
import math
from typing import Any, NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, scatter, true_positions
from xpcv.fit._clouds import thinned
from xpcv.fit._degeneracy import FLAT_SCENE, is_too_thin, look_past_plane, rests_on_a_line
from xpcv.fit._losses import MEDIAN_LENGTH
from xpcv.fit._problem import EXTENT, Problem, pose_problem
from xpcv.fit._ransac_loop import Best, Plan, as_confidence, refine_models, sampling_key, search
from xpcv.fit._result import Fit
from xpcv.fit._significance import Support, beats_chance, settle

# Default thresholds for matches between images, by the kind of residual.
_PIXELS = {"transfer": 3.0, "sampson": 1.0}
# The search looks at this many rows, which show any model that sampling could find. Refits take all.
_MOST_SEARCHED = 20_000


def _first_threshold(problem: Problem, threshold: float | None) -> float:
    if threshold is not None:
        return max(number(threshold, "threshold", above=0) / problem.unit, 1e-100)
    if not problem.frames:
        raise ValueError("a model of your own needs threshold=, the largest residual of an inlier")
    pixels = _PIXELS.get(problem.estimator.residual_kernel or "")
    return 0.02 * EXTENT if pixels is None else min(pixels / problem.unit, 0.01 * pixels * EXTENT)


def _threshold_from_noise(problem: Problem, model: Array, threshold: float) -> tuple[Array, float]:
    """Three deviations of the noise, which is measured by the median residual of the points near a model."""
    xp, estimator = namespace(model), problem.estimator
    for _ in range(8):
        errors = xp.sort(estimator.squared_residuals(model, problem.points)[0, :], stable=False)
        near = int(xp.count_nonzero(errors < (1.5 * threshold) ** 2))
        if near < 5 * estimator.sample_size:
            break
        noise = math.sqrt(float(errors[near // 2])) / MEDIAN_LENGTH[estimator.codimension]
        threshold = min(max((2.7 + 0.3 * estimator.codimension) * noise, 1e-6), 0.08 * EXTENT)
        model = refine_models(problem.points, estimator, model, (threshold,), 0.0)
    return model, threshold


def _is_degenerate(problem: Problem, support: Support, threshold: float, plan: Plan) -> bool:
    estimator, xp = problem.estimator, namespace(problem.points)
    if estimator.span == 2 and problem.points.shape[1] == 4:
        return estimator.codimension == 2 and rests_on_a_line(problem, support, threshold, plan)
    return is_too_thin(problem, xp.astype(support.inliers, xp.float64), support.total / support.size)


class _Finding(NamedTuple):
    """A fit, and if it stands, its (1, P) model and threshold in the problem's frames."""

    fit: Fit
    model: Array = None
    threshold: float = 0.0


def _find_within(problem: Problem, threshold: float, adapts: bool, plan: Plan) -> _Finding:
    estimator, total = problem.estimator, problem.points.shape[0]
    # One more than a sample, since any sample fits.
    needed = max(estimator.sample_size + 1, plan.size or 0, int(plan.least))
    if total < needed:
        return _Finding(problem.too_few(needed, total))
    sampled, hunt = problem, plan
    if total > _MOST_SEARCHED:
        sampled = problem._replace(points=thinned(problem.points, _MOST_SEARCHED))
        hunt = plan._replace(least=plan.least * _MOST_SEARCHED / total)
    best = Best(*search(sampled.points, estimator, threshold, hunt))
    if estimator.residual_kernel == "sampson":
        if (beyond := look_past_plane(sampled, best, threshold, hunt)) is None:
            return _Finding(problem.failure(FLAT_SCENE, best.iterations))
        best = beyond
    if (model := best.model) is None:
        return _Finding(problem.degenerate(best.iterations))
    if adapts:
        model, threshold = _threshold_from_noise(sampled, model, threshold)
    model, support = settle(problem, model, threshold)
    if (too_few := support.size < max(plan.least, 1)) or not beats_chance(problem, support, threshold):
        found = f"the best {estimator.name} fits {support.size:.0f} of {total} {problem.noun}"
        reason = (
            f"too few inliers: {found}, and {needed} are needed"
            if too_few
            else f"{found}, which is no better than chance"
        )
        return _Finding(problem.failure(reason, best.iterations))
    if _is_degenerate(problem, support, threshold, plan):
        return _Finding(problem.degenerate(best.iterations))
    fit = problem.success(model[0, :], support.inliers, support.total / support.size, best.iterations)
    return _Finding(fit, model, threshold)


def _find(problem: Problem, given: float | None, plan: Plan) -> _Finding:
    threshold = _first_threshold(problem, given)
    adapts = given is None and problem.estimator.residual_kernel not in _PIXELS
    found = _find_within(problem, threshold, adapts, plan)
    # In dense clutter, only a narrow band tells a sharp shape from chance.
    if adapts and not found.fit and (finer := _find_within(problem, threshold / 5, adapts, plan)).fit:
        return finer
    return found


def _plan(problem: Problem, confidence: Any, most: Any, least: Any, size: Any, rng: Any) -> Plan:
    return Plan(
        sampling_key(rng),
        as_confidence(confidence),
        integer(most, "max_iterations", least=1, most=10**9),
        0 if least is None else integer(least, "min_inliers"),
        None
        if size is None
        else integer(size, "sample_size", least=problem.estimator.sample_size, most=1000),
    )


@public
def ransac(
    model: Any,
    *data: Any,
    threshold: float | None = None,
    confidence: float = 0.999,
    max_iterations: int = 10000,
    min_inliers: int | None = None,
    sample_size: int | None = None,
    residual: str = "perpendicular",
    rng: Any = 0,
) -> Fit:
    """The model that the most points or matches agree with, refitted to them.

    The fit fails if its support is no better than chance, or does not determine it: collinear matches for
    a homography, or a flat scene for a fundamental matrix.

    Parameters
    ----------
    threshold
        An inlier's greatest distance: to the shape, from its match after the transform, or Sampson's. By
        default 3 pixels for 2-D transforms and 1 for `Fundamental`; otherwise measured from the noise.
    confidence
        Sampling stops once a better model would have been found with this probability.
    min_inliers
        The fit fails with fewer.
    sample_size
        The rows in a sample; by default the fewest that determine the model.

    >>> from xpcv.geometry import Line
    >>> found = ransac(Line, [(0, 1), (1, 3), (2, 5), (3, 0), (4, 9), (5, 11)], threshold=0.1)
    >>> round(float(found.model.slope), 6), found.inliers.tolist()
    (2.0, [True, True, True, False, True, True])
    """
    problem = pose_problem(model, data, residual)
    plan = _plan(problem, confidence, max_iterations, min_inliers, sample_size, rng)
    return _find(problem, threshold, plan).fit


@public
def ransac_many(
    model: Any,
    *data: Any,
    count: int | None = None,
    threshold: float | None = None,
    confidence: float = 0.999,
    max_iterations: int = 10000,
    min_inliers: int | None = None,
    sample_size: int | None = None,
    residual: str = "perpendicular",
    rng: Any = 0,
) -> list[Fit]:
    """Up to `count` models, each by `ransac` among the rows that the earlier ones left, until one fails.

    A model whose inliers are mostly the tails of earlier ones' noise is left out.

    >>> from xpcv.geometry import Line
    >>> corner = [(x, 0) for x in range(9)] + [(0, y) for y in range(1, 7)]
    >>> [int(found.inliers.sum()) for found in ransac_many(Line, corner, threshold=0.1)]
    [9, 6]
    """
    problem = pose_problem(model, data, residual)
    xp, points = namespace(problem.points), problem.points
    plan = _plan(problem, confidence, max_iterations, min_inliers, sample_size, rng)
    most = math.inf if count is None else integer(count, "count")
    rows = xp.arange(points.shape[0], device=device(points))
    fits: list[Fit] = []
    in_tails = xp.zeros(points.shape[0], dtype=xp.bool, device=device(points))
    while len(fits) < most:
        found, parameters, reach = _find(problem._replace(points=gather(points, rows)), threshold, plan)
        if not found:
            break
        inliers = scatter(xp.zeros_like(in_tails), rows, found.inliers, "set")
        if 2 * xp.count_nonzero(inliers & in_tails) <= xp.count_nonzero(inliers):
            fits.append(dataclasses.replace(found, inliers=inliers))
        reach = min(2 * reach, 8 * found.rms / problem.unit)
        in_tails |= problem.estimator.squared_residuals(parameters, points)[0, :] < reach**2
        rows = gather(rows, true_positions(~found.inliers))
    return fits
