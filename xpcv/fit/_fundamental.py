"""Fitting fundamental matrices, and telling when a plane has misled the fit."""

import math
import operator

from xpcv._typing import Array
from xpcv.backend.arrays import is_host, like, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.models import FUNDAMENTAL
from xpcv.backend.primitives import scalars
from xpcv.fit._estimator import (
    LOCAL_OPTIMIZATION,
    Estimator,
    Hypothesis,
    SearchOptions,
    Support,
    Weighting,
    finite,
)
from xpcv.fit._homography import HomographyEstimator
from xpcv.fit._normalization import Normalization
from xpcv.fit._projective import (
    as_matrix,
    denormalize_columns,
    gauss_newton_step,
    has_one_sign,
    null_vector,
    projective_basis,
    unit_rows,
)
from xpcv.fit._ransac_loop import HUGE, distances_to, optimize_locally, search, squared_errors
from xpcv.fit._significance import is_significant
from xpcv.fit._weighted import fit_weighted
from xpcv.geometry import Fundamental
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import (
    adjugate,
    cross,
    cross_matrix,
    invert,
    matrix_of,
    trusted,
)
from xpcv.geometry._shapes import sampson_distance

_FLAT_SCENE = (
    "the scene is flat, or the camera only turned: one homography explains the matches, "
    "so they determine no fundamental matrix"
)
# A plane that holds this fraction of the inliers, and so many, may have misled the search.
_DOMINANT, _MIN_ON_PLANE = 0.6, 6
# In thresholds: how near a plane its matches are, and how near its epipolar line a match off the plane is.
_PLANE_THRESHOLD, _PARALLAX_THRESHOLD = 3.0, 1.5
_FAR_THRESHOLD = 10.0  # beyond the tails of any noise that the threshold can bear
# The greatest chance of fitting that a match off the plane has.
_LUCKY_DIRECTION = 0.32
_HOMOGRAPHY, _PLANE_ITERATIONS = HomographyEstimator(), 32
_PLANE_OPTIMIZATION = LOCAL_OPTIMIZATION._replace(candidates=1, shrinking=(2.0, 1.0, 1.0))
_NO_OPTIMIZATION = LOCAL_OPTIMIZATION._replace(leniency=1.0, candidates=1, shrinking=())
# The noise is measured within this many thresholds, and a match fits within this many deviations.
_NOISE_RADIUS, _DEVIATIONS = 2.0, 2.0
# In tolerances. Many matches with a little parallax are evidence of depth, and so are a few with much.
_PARALLAXES = (2.0, 6.0)


@op("fundamental")
def tally_parallax(
    points: Array,
    model: Array,
    parallax: Array,
    radius: float,
    deviations: float,
    min_tolerance: float,
    levels: tuple[float, float],
) -> Array:
    """Of the matches beyond each level of parallax: those that fit, all, and those that would by chance.

    An epipolar line passes the plane's prediction, so the chance of fitting is that of a direction.
    """
    xp = namespace(points)
    lines = with_ones(points[:, :2]) @ xp.reshape(model, (3, 3)).mT
    residuals = xp.abs(xp.sum(lines * with_ones(points[:, 2:]), axis=1)) / xp.hypot(lines[:, 0], lines[:, 1])
    near = residuals < radius
    noise = xp.sqrt(xp.sum(xp.where(near, residuals**2, 0.0)) / xp.sum(xp.astype(near, xp.float64)))
    tolerance = deviations * noise + min_tolerance
    chance = finite(xp.asin(xp.minimum(tolerance / parallax, 1.0)) * (2 / math.pi))
    beyond = xp.astype(parallax > like(levels, points)[:, None] * tolerance, xp.float64)
    fits = xp.astype(residuals < tolerance, xp.float64)
    return beyond @ xp.stack([fits, xp.ones_like(fits), chance], axis=1)


def _rows(points: Array, mask: Array) -> Array:
    """`points[mask]`, which NumPy is slow at for short rows."""
    return points.compress(mask, axis=0) if is_host(points) else points[mask]


def _shows_depth(points: Array, model: Array | None, parallax: Array, threshold: float, free: int) -> bool:
    """Whether more matches off the plane fit than chance allows, if `free` of them would anyhow."""
    if model is None:
        return False
    radius, min_tolerance = _NOISE_RADIUS * threshold, 1e-3 * threshold
    tallies = to_numpy(
        tally_parallax(points, model, parallax, radius, _DEVIATIONS, min_tolerance, _PARALLAXES)
    )
    return any(
        is_significant(fits, total, free, lucky / max(total, 1)) for fits, total, lucky in tallies.tolist()
    )


def _outer(left: Array, right: Array) -> Array:
    products = left[..., :, None] * right[..., None, :]
    return namespace(left).reshape(products, (*products.shape[:-2], 9))


def _cubic_roots(c0: Array, c1: Array, c2: Array, c3: Array) -> Array:
    """The (M, 3) real roots of c0 + c1 t + c2 t² + c3 t³, padded with NaN."""
    xp, b, c, d = namespace(c0), c2 / (3 * c3), c1 / c3, c0 / c3
    p, q = b * b - c / 3, b * (c / 2 - b * b) - d / 2
    excess = q * q - p**3
    angle = xp.acos(q / xp.sqrt(p**3)) / 3
    roots = [2 * xp.sqrt(p) * xp.cos(angle + third * 2 * math.pi / 3) for third in range(3)]
    cube = xp.copysign((xp.abs(q) + xp.sqrt(excess)) ** (1 / 3), q)
    roots[0] = xp.where(excess > 0, cube + p / cube, roots[0])
    return xp.stack(roots, axis=1) - b[:, None]


def _cofactors(models: Array) -> Array:
    xp = namespace(models)
    return xp.reshape(adjugate(xp.reshape(models, (-1, 3, 3))).mT, (-1, 9))


class FundamentalEstimator(Estimator):
    """The seven-point and normalised eight-point solvers, and Gauss-Newton steps on the Sampson distance."""

    name, kind, parameters = "Fundamental", FUNDAMENTAL, 9
    sample_size, min_points, solutions = 7, 8, 3
    sides, span = 2, 2
    iterative = shared_unit = True
    softness = HomographyEstimator.softness
    threshold_in_pixels = 1.0
    max_spread = 0.1
    few_rows = 50

    def solve_minimal(self, samples: Array) -> Array:
        xp = namespace(samples)
        first, second = with_ones(samples[..., :2]), with_ones(samples[..., 2:])
        left, right = (
            basis[1] / basis[2][:, :3, None] for basis in (projective_basis(second), projective_basis(first))
        )
        # In those bases the diagonal is zero, and the other six entries sum to zero.
        products = _outer(second[:, 4:, :] @ left.mT, first[:, 4:, :] @ right.mT)
        rows = xp.stack([products[..., entry] - products[..., 7] for entry in (1, 2, 3, 5, 6)], axis=-1)
        solved = -(invert(rows[..., :3]) @ rows[..., 3:])
        # With d = 1 and e = t, each other entry is linear in t: (value at 0, slope). The determinant is
        # a d e + b c f.
        a, b, c = ((solved[:, i, 0], solved[:, i, 1]) for i in range(3))
        f = (-(a[0] + b[0] + c[0] + 1), -(a[1] + b[1] + c[1] + 1))
        t = _cubic_roots(
            b[0] * c[0] * f[0],
            a[0] + b[1] * c[0] * f[0] + b[0] * (c[1] * f[0] + c[0] * f[1]),
            a[1] + b[0] * c[1] * f[1] + b[1] * (c[1] * f[0] + c[0] * f[1]),
            b[1] * c[1] * f[1],
        )
        a, b, c, f = (value[:, None] + slope[:, None] * t for value, slope in (a, b, c, f))
        matrices = left.mT[:, None, ...] @ matrix_of([[0 * t, a, b], [c, 0 * t, 0 * t + 1], [t, f, 0 * t]])
        matrices = matrices @ right[:, None, ...]
        # Points before both cameras lie on one side of the epipole (Chum, Werner and Matas 2004).
        epipole = cross(matrices[..., 0] + 0.7 * matrices[..., 1], matrices[..., 2] + 0.3 * matrices[..., 1])
        sides = cross(epipole[..., None, :], second[:, None, ...]) * (first[:, None, ...] @ matrices.mT)
        return xp.where(
            xp.reshape(has_one_sign(xp.sum(sides, axis=-1)), (-1, 1)), unit_rows(matrices), xp.nan
        )

    def solve(self, points: Array, weights: Array) -> Array:
        xp = namespace(points)
        rows = _outer(with_ones(points[..., 2:]), with_ones(points[..., :2]))
        models = null_vector(rows, weights)
        u, values, vt = xp.linalg.svd(xp.reshape(finite(models), (-1, 3, 3)))
        return unit_rows((u[..., :2] * values[:, None, :2]) @ vt[:, :2, :])

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        xp, first, second = namespace(points), with_ones(points[:, :2]), with_ones(points[:, 2:])
        matrices, in_plane = xp.reshape(models, (-1, 3, 3)), like([1.0, 1.0, 0.0], points)
        in_second, in_first = first @ matrices.mT, (second @ matrices) * in_plane
        scale = xp.sum((in_second * in_plane) ** 2 + in_first**2, axis=-1, keepdims=True) ** -0.5
        errors = xp.sum(second * in_second, axis=-1, keepdims=True) * scale
        pull = errors * scale
        jacobian = scale * (
            _outer(second - pull * in_second * in_plane, first) - _outer(second, pull * in_first)
        )
        models = gauss_newton_step(
            models, jacobian, errors[..., 0], weights, models, unit_rows(_cofactors(models))
        )
        return self.restore(models)

    def restore(self, models: Array) -> Array:
        xp = namespace(models)
        for _ in range(3):  # Newton's method, back to rank two
            gradient = _cofactors(models)
            determinants = xp.sum(gradient[:, :3] * models[:, :3], axis=1, keepdims=True)
            models = models - gradient * (determinants / xp.sum(gradient * gradient, axis=1, keepdims=True))
        return unit_rows(models)

    def squared_residuals(self, models: Array, points: Array) -> Array:
        matrices = namespace(points).reshape(models, (-1, 3, 3))
        return sampson_distance(matrices, points[:, :2], points[:, 2:]) ** 2

    def build(self, model: Array, normalizations: list[Normalization]) -> Fundamental:
        rows = denormalize_columns(denormalize_columns(scalars(model), normalizations[0]), normalizations[1])
        leading = rows[8]
        if abs(leading) < 1e-9:  # the first of near ties, as between the two entries of a rectified pair
            leading = max(enumerate(rows), key=lambda each: abs(each[1]) * (1 - 1e-6 * each[0]))[1]
        sign = math.copysign(1, leading)
        scale = sign * sum(map(operator.mul, rows, rows)) ** -0.5
        return trusted(Fundamental, matrix=as_matrix(rows, scale))

    def find_simpler_model(self, points: Array, weighting: Weighting, mean_square: float) -> str | None:
        weights, count, total = weighting
        transfer = float(fit_weighted(points, _HOMOGRAPHY, weights, None, HUGE)[2]) / (total or math.nan)
        spare = max(count - self.sample_size, 1)
        # With noise alone, the squared transfer distance is four times the squared Sampson distance.
        expected = 4 * mean_square * count / spare
        margin = 1.5 + 6 / math.sqrt(spare)
        return _FLAT_SCENE if transfer < 1e-12 + min(margin * expected, 1e-3) else None

    def is_degenerate(
        self, points: Array, support: Support, threshold: float, options: SearchOptions
    ) -> bool:
        """Collinear matches lie on a plane, which `resolve_degeneracy` has ruled out."""
        return False

    def resolve_degeneracy(
        self, points: Array, best: Hypothesis, threshold: float, options: SearchOptions
    ) -> Hypothesis | str:
        """Search again off the dominant plane, if there is one (Chum, Werner and Matas 2005).

        Five matches on a plane and any two others give a matrix that the whole plane supports.
        """
        inliers = (
            points
            if best.model is None
            else _rows(points, squared_errors(points, self, best.model, HUGE) < threshold**2)
        )
        if inliers.shape[0] < self.sample_size:
            return best
        homography, plane_threshold = _HOMOGRAPHY, _PLANE_THRESHOLD * threshold
        brief = SearchOptions(
            options.key, options.confidence, _PLANE_ITERATIONS, 0, None, _PLANE_OPTIMIZATION
        )
        plane = search(inliers, homography, plane_threshold, brief)
        if plane.model is None or plane.inliers < max(_DOMINANT * inliers.shape[0], _MIN_ON_PLANE):
            return best

        parallax = distances_to(points, homography, plane.model)
        others, off_plane = _rows(points, parallax > plane_threshold), best.inliers - plane.inliers
        if 2 * off_plane > others.shape[0] and is_significant(
            off_plane, others.shape[0], 2, _LUCKY_DIRECTION
        ):
            return best
        options = SearchOptions(*options[:3], off_plane, None, _NO_OPTIMIZATION)
        found = self._add_parallax(points, others, plane.model, threshold, options)
        best = found if best.loses_to(found.score) else best
        if _shows_depth(points, best.model, parallax, threshold, 2):
            return best
        # Where the noise nears the threshold, the plane's tails outvote the few matches truly off it.
        others = _rows(points, parallax > _FAR_THRESHOLD * threshold)
        found = self._add_parallax(points, others, plane.model, threshold, options._replace(min_inliers=0))
        # A second try must show one match more.
        return found if _shows_depth(points, found.model, parallax, threshold, 3) else _FLAT_SCENE

    def _add_parallax(
        self, points: Array, off_plane: Array, plane: Array, threshold: float, options: SearchOptions
    ) -> Hypothesis:
        """The matrix that agrees with a plane and with most of the matches off it, refitted to all points."""
        if off_plane.shape[0] <= ParallaxEstimator.sample_size:
            return Hypothesis()
        found = search(off_plane, ParallaxEstimator(plane), _PARALLAX_THRESHOLD * threshold, options)
        if found.model is None:
            return found
        model, scores = optimize_locally(points, self, found.model, threshold, LOCAL_OPTIMIZATION)
        score, count = to_numpy(scores).tolist()
        return Hypothesis(model, score, round(count))


class ParallaxEstimator(FundamentalEstimator):
    """Given a plane's homography, two matches off the plane fix the epipole (Chum, Werner and Matas 2005)."""

    sample_size, solutions, few_rows = 2, 1, 0
    plane: Array

    def __init__(self, homography: Array) -> None:
        self.plane = namespace(homography).reshape(homography, (3, 3))

    def solve_minimal(self, samples: Array) -> Array:
        lines = cross(with_ones(samples[..., :2]) @ self.plane.mT, with_ones(samples[..., 2:]))
        return unit_rows(cross_matrix(cross(lines[:, 0, :], lines[:, 1, :])) @ self.plane)
