"""Whether a model's inliers are evidence for it, or could be chance (Moisan and Stival 2004)."""

import functools
import math
from math import lgamma, log, log1p

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.models import NoiseOptions, RefitOptions
from xpcv.fit._estimator import Estimator, Support
from xpcv.fit._losses import MEDIAN_LENGTH
from xpcv.fit._normalization import EXTENT
from xpcv.fit._ransac_loop import HUGE, refine_models, squared_errors

# A model stands if fewer than this many as good are expected in data that hold none.
LOG_FALSE_ALARMS = math.log(0.01)
_REFIT = RefitOptions(
    steps=1,
    max_passes=50,
    softness=0.0,
    surroundings=8.0,
    precision_factor=3.0,  # refitting shrinks residuals
    min_precision=1e-6,
    cell_size=1.0,
    cell_shift=0.37,  # so that round coordinates do not lie on the cells' borders
    triangles=16,
)
_GAUSS_NEWTON_STEPS = 5
# A shape's points may lie far closer together than its threshold, and still be separate evidence.
_CELL_SIZE_OF_SHAPES = 0.01


def _count_cells(points: Array, inliers: Array, size: Array, shift: float) -> Array:
    """How many cells of a grid the inliers occupy."""
    xp = namespace(points)
    cells = xp.astype(clamp(xp.floor(points / size + shift), -1e15, 1e15), xp.int64) % 2**20
    keys = cells[:, 0]
    for axis in range(1, points.shape[1]):
        keys = keys * 2**20 + cells[:, axis]
    keys = xp.sort(xp.where(inliers, keys, -1), stable=False)
    return xp.count_nonzero(keys[1:] != keys[:-1]) + xp.astype(keys[0] >= 0, xp.int64)


def _fraction_of_slivers(points: Array, inliers: Array, height: Array, count: int) -> Array:
    """Of `count` triangles of inliers, spread evenly through their order, those lower than `height`."""
    xp = namespace(points)
    rank = xp.cumulative_sum(xp.astype(inliers, xp.int64))
    wanted = xp.arange(3 * count, dtype=xp.int64, device=device(points)) * rank[-1] // (3 * count)
    rows = xp.minimum(xp.searchsorted(rank, wanted + 1), points.shape[0] - 1)
    corners = xp.reshape(xp.take(points, rows, axis=0), (3, count, 2))
    sides = corners - xp.roll(corners, 1, axis=0)
    area = sides[0, :, 0] * sides[1, :, 1] - sides[0, :, 1] * sides[1, :, 0]
    return xp.mean(xp.astype(area**2 <= height**2 * xp.max(xp.sum(sides**2, axis=2), axis=0), xp.float64))


@op("significance")
def refit_with_support(
    points: Array,
    estimator: Estimator,
    model: Array,
    threshold: float,
    options: RefitOptions,
    extra: Array | None,
) -> tuple[Array, Array]:
    """Refit a (1, P) model until its inliers stop changing. Returns them, and one row for the host to fetch.

    The row holds the model, the numbers of a `Support`, and a copy of `extra`.
    """
    xp, size = namespace(points), estimator.dimensions
    for _ in range(options.max_passes):
        before = refine_models(points, estimator, model, (threshold,) * (options.steps - 1), options.softness)
        model = refine_models(points, estimator, before, (threshold,), options.softness)
        errors, earlier = xp.unstack(estimator.squared_residuals(xp.concat([model, before]), points))
        inliers = errors < threshold**2
        if not xp.any(inliers != (earlier < threshold**2)):
            break

    count, own = xp.count_nonzero(inliers), xp.where(inliers, errors, 0.0)
    nearby = xp.count_nonzero(errors < (options.surroundings * threshold) ** 2) - count
    precision = options.precision_factor * xp.sqrt(xp.max(own)) + options.min_precision * threshold
    precision = xp.minimum(precision, threshold)
    distinct, slivers = count, 0 * count
    for side in range(estimator.sides):
        part = points[:, side * size : (side + 1) * size]
        cells = _count_cells(part, inliers, options.cell_size * precision, options.cell_shift)
        distinct = xp.minimum(distinct, cells)
    if (estimator.sides, size) == (2, 2):
        slivers = _fraction_of_slivers(points[:, 2:4], inliers, precision, options.triangles)
    fields = count, nearby, xp.sum(own), precision, distinct, slivers
    numbers = xp.stack([xp.astype(xp.asarray(field), xp.float64) for field in fields])
    return inliers, xp.concat([model[0, :], numbers] if extra is None else [model[0, :], numbers, extra])


@functools.cache
def refit_options(iterative: bool, softness: float, sides: int) -> RefitOptions:
    steps, cell_size = _GAUSS_NEWTON_STEPS if iterative else 1, _CELL_SIZE_OF_SHAPES if sides == 1 else 1.0
    return _REFIT._replace(steps=steps, softness=softness, cell_size=cell_size)


def find_support(
    points: Array, estimator: Estimator, threshold: float, model: Array, extra: Array | None = None
) -> tuple[Support, list[float]]:
    """The support of a model once it is refitted, and the values of `extra`, with one sync."""
    options, size = refit_options(estimator.iterative, estimator.softness, estimator.sides), model.shape[1]
    inliers, row = refit_with_support(points, estimator, model, threshold, options, extra)
    fetched = to_numpy(row)
    numbers = fetched.tolist()
    return Support(row[None, :size], fetched[:size], inliers, *numbers[size : size + 6]), numbers[size + 6 :]


@op("significance")
def follow_noise(
    points: Array, estimator: Estimator, model: Array, threshold: float, options: NoiseOptions
) -> tuple[Array, Array]:
    """Set the threshold by the median residual near a model and refit, in turn. Returns both."""
    xp = namespace(points)
    for _ in range(options.steps):
        errors = xp.sort(squared_errors(points, estimator, model, HUGE), stable=False)
        near = int(xp.count_nonzero(errors < (options.radius * threshold) ** 2))
        if near < options.min_points:
            break
        before, threshold = threshold, options.factor * math.sqrt(float(errors[near // 2]))
        threshold = min(max(threshold, options.min_threshold), options.max_threshold)
        if math.isclose(threshold, before):
            break
        model = refine_models(points, estimator, model, (threshold,), 0.0)
    return model, xp.full((), threshold, dtype=xp.float64, device=device(points))


def noise_options(estimator: Estimator) -> NoiseOptions:
    """For a threshold of three deviations, or a little more for residuals of several dimensions."""
    deviations = 2.7 + 0.3 * estimator.codimension
    return NoiseOptions(
        steps=8,
        radius=1.5,
        min_points=5 * estimator.sample_size,
        factor=deviations / MEDIAN_LENGTH[estimator.codimension],
        min_threshold=1e-6,
        max_threshold=0.08 * EXTENT,
    )


def log_false_alarms(count: float, total: float, free: int, chance: float) -> float:
    """How many models fit `count` of `total` rows by luck, if `free` fit anyhow and others do by `chance`."""
    extra, misses, chance = count - free, total - count, max(chance, 1e-300)
    if extra <= 0 or extra <= (total - free + 1) * chance or chance >= 1:
        return math.inf
    # The binomial tail of each choice of free rows, bounded by a geometric series from its first term.
    choices = lgamma(total + 1) - lgamma(free + 1) - lgamma(extra + 1) - lgamma(misses + 1)
    ratio = misses * chance / ((extra + 1) * (1 - chance))
    return choices + extra * log(chance) + misses * log1p(-chance) - log1p(-ratio)


def is_significant(count: float, total: float, free: int, chance: float) -> bool:
    return log_false_alarms(count, total, free, chance) < LOG_FALSE_ALARMS


def chance_of_fitting(estimator: Estimator, support: Support, threshold: float) -> float:
    """How likely an outlier is to fit, by the data's extent or by the outliers around the model."""
    size, total = estimator.codimension, support.inliers.shape[0]
    # The extent of a user's data is unknown, so one more outlier is assumed nearby.
    chance = (support.nearby + (not estimator.is_builtin)) / total / (_REFIT.surroundings**size - 1)
    if estimator.is_builtin:
        chance = max(chance, estimator.fraction_within(threshold))
    return chance * (support.precision / threshold) ** size


def beats_chance(estimator: Estimator, support: Support, threshold: float) -> bool:
    """Duplicates are one piece of evidence, so the outliers are thinned as much as the inliers were."""
    total = support.inliers.shape[0]
    if support.size < estimator.min_inlier_fraction(support.precision) * total:
        return False
    chance = chance_of_fitting(estimator, support, threshold)
    return is_significant(
        support.distinct, total * support.distinct / support.size, estimator.sample_size, chance
    )
