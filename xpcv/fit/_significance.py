"""Whether a model's inliers are evidence for it, or could be chance (Moisan and Stival 2004)."""

import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.fit._estimator import Estimator
from xpcv.fit._problem import EXTENT, Problem
from xpcv.fit._ransac_loop import refine_models

# The density of clutter is measured out to this many thresholds from the model.
_SURROUNDINGS = 8.0
# A model stands if fewer than this many as good are expected in data that hold none.
_FALSE_ALARMS = 0.01
_TRIANGLES = 16
_MOST_REFITS = 50


class Support(NamedTuple):
    inliers: Array
    size: float
    # Rows that the last refit made join or leave, and those just beyond the threshold.
    changed: float
    nearby: float
    # Of the inliers' squared residuals.
    total: float
    largest: float
    # The inliers that are distinct in every image, and of 16 triangles of them those with no height.
    distinct: float
    slivers: float

    def precision(self, threshold: float) -> float:
        """A threshold that would have done as well, allowing for how refitting shrinks residuals."""
        return min(threshold, 3 * math.sqrt(self.largest) + 1e-6 * threshold)


def _distinct(points: Array, inliers: Array, cell: Array) -> Array:
    """How many squares of side `cell` the inliers occupy, by their first two or three coordinates."""
    xp, keys = namespace(points), 0
    for axis in range(min(3, points.shape[1])):
        keys = (
            keys * 2**20
            + xp.astype(clamp(xp.floor(points[:, axis] / cell + 0.37), -1e15, 1e15), xp.int64) % 2**20
        )
    keys = xp.sort(xp.where(inliers, keys, -1), stable=False)
    return xp.count_nonzero(keys[1:] != keys[:-1]) + xp.astype(keys[0] >= 0, xp.int64)


def _slivers(points: Array, inliers: Array, height: Array) -> Array:
    """Of triangles of inliers, spread evenly through their order, how many are lower than `height`."""
    xp = namespace(points)
    rank = xp.cumulative_sum(xp.astype(inliers, xp.int64))
    wanted = xp.arange(3 * _TRIANGLES, dtype=xp.int64, device=device(points)) * rank[-1] // (3 * _TRIANGLES)
    rows = xp.minimum(xp.searchsorted(rank, wanted + 1), points.shape[0] - 1)
    corners = xp.reshape(xp.take(points[:, -2:], rows, axis=0), (3, _TRIANGLES, 2))
    sides = corners - xp.roll(corners, 1, axis=0)
    area = sides[0, :, 0] * sides[1, :, 1] - sides[0, :, 1] * sides[1, :, 0]
    return xp.count_nonzero(area**2 <= height**2 * xp.max(xp.sum(sides**2, axis=2), axis=0))


@op("significance")
def refit_with_support(
    points: Array,
    estimator: Estimator,
    model: Array,
    threshold: float,
    steps: int,
    softness: float,
    sides: int,
) -> tuple[Array, Array, Array]:
    """A (1, P) model after `steps` refits, its inliers, and the other fields of its `Support`."""
    xp = namespace(points)
    before = refine_models(points, estimator, model, (threshold,) * (steps - 1), softness)
    model = refine_models(points, estimator, before, (threshold,), softness)
    errors, earlier = xp.unstack(estimator.squared_residuals(xp.concat([model, before]), points))
    inliers = errors < threshold**2
    count, own = xp.count_nonzero(inliers), xp.where(inliers, errors, 0.0)
    precision = xp.minimum(3 * xp.sqrt(xp.max(own)) + 1e-6 * threshold, threshold)
    distinct, slivers, size = count, 0 * count, points.shape[1] // max(sides, 1)
    if sides == 2:
        distinct = xp.minimum(
            *(_distinct(part, inliers, precision) for part in (points[:, :size], points[:, size:]))
        )
        slivers = _slivers(points, inliers, precision)
    elif sides == 1:
        distinct = _distinct(points, inliers, precision / 100)
    changed = xp.count_nonzero(inliers != (earlier < threshold**2))
    nearby = xp.count_nonzero(errors < (_SURROUNDINGS * threshold) ** 2) - count
    fields = count, changed, nearby, xp.sum(own), xp.max(own), distinct, slivers
    return model, inliers, xp.stack([xp.astype(xp.asarray(field), xp.float64) for field in fields])


def settle(problem: Problem, model: Array, threshold: float) -> tuple[Array, Support]:
    """Refit until the inliers stop changing, with one host sync each time.

    Errors of matches between images have long tails, so there the nearer inliers count for more.
    """
    estimator, points, frames = problem
    how = 5 if estimator.iterative else 1, 4.0 if estimator.solver_kernel else 0.0, len(frames)
    for _ in range(_MOST_REFITS):
        model, inliers, fields = refit_with_support(points, estimator, model, threshold, *how)
        if not (support := Support(inliers, *to_numpy(fields).tolist())).changed:
            break
    return model, support


def _log_choices(total: float, chosen: float) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def is_significant(count: float, total: float, free: int, chance: float) -> bool:
    """Whether `count` of `total` rows is more than luck, if `free` fit anyhow and others do by `chance`."""
    extra, others, chance = count - free, total - free, max(chance, 1e-300)
    if extra <= max(0, (others + 1) * chance) or chance >= 1:
        return False
    # The binomial tail, bounded by a geometric series from its first term.
    first = _log_choices(others, extra) + extra * math.log(chance) + (others - extra) * math.log1p(-chance)
    ratio = (others - extra) * chance / ((extra + 1) * (1 - chance))
    return _log_choices(total, free) + first - math.log1p(-ratio) < math.log(_FALSE_ALARMS)


def share_of_extent(estimator: Estimator, distance: float) -> float:
    """How much of the data's extent lies within a distance of a model that runs straight across it."""
    size = estimator.codimension
    return (3.0, math.pi, 4.2)[size - 1] * (distance / EXTENT) ** size


def chance_of_fitting(problem: Problem, support: Support, threshold: float) -> float:
    """How likely a row of clutter is to fit, by the data's extent or by the clutter around the model."""
    size = problem.estimator.codimension
    chance = (support.nearby + (not problem.frames)) / problem.points.shape[0] / (_SURROUNDINGS**size - 1)
    if problem.frames:
        chance = max(chance, share_of_extent(problem.estimator, threshold))
    return chance * (support.precision(threshold) / threshold) ** size


def beats_chance(problem: Problem, support: Support, threshold: float) -> bool:
    """Repeated points are one piece of evidence, so the outliers are thinned as much as the inliers were."""
    if problem.estimator.residual_kernel == "circle":
        # A circle can be twice as long as a line, and so hold twice the clutter.
        held = 2.2 * share_of_extent(problem.estimator, support.precision(threshold))
        if support.size < min(held, 0.85) * problem.points.shape[0]:
            return False
    total = problem.points.shape[0] * support.distinct / support.size
    chance = chance_of_fitting(problem, support, threshold)
    return is_significant(support.distinct, total, problem.estimator.sample_size, chance)
