"""Estimators for homographies and fundamental matrices, as nine numbers of unit length.

Both minimal solvers first take four of the points to the standard projective basis. That leaves a
homography nothing to solve, and a fundamental matrix three equations (Carlsson and Weinshall 1998).
"""

import math
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.fit._closed_forms import TransformEstimator
from xpcv.fit._estimator import Estimator, Frame, finite
from xpcv.geometry import Fundamental, Homography
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import (
    adjugate,
    cross,
    cross_matrix,
    determinant,
    identity,
    invert,
    matrix_of,
    trusted,
)
from xpcv.geometry._shapes import sampson_distance

# Twice the area of the smallest triangle that a sample may hold, where the data are about 2 wide.
_LEAST_AREA = 1e-9


def _basis(points: Array) -> tuple[Array, Array, Array]:
    """For (M, N, 3) points: the first three as columns, their adjugate, and the four triangles' areas."""
    xp, corners = namespace(points), points[:, :3, :].mT
    inverse = adjugate(corners)
    areas = xp.concat([(inverse @ points[:, 3, :, None])[..., 0], determinant(corners)[:, None]], axis=1)
    return corners, inverse, xp.where(xp.abs(areas) > _LEAST_AREA, areas, xp.nan)


def _one_sign(values: Array) -> Array:
    xp = namespace(values)
    return xp.all(values > 0, axis=-1, keepdims=True) | xp.all(values < 0, axis=-1, keepdims=True)


def _unit_rows(matrices: Array) -> Array:
    xp = namespace(matrices)
    rows = xp.reshape(matrices, (-1, 9))
    return rows / xp.sqrt(xp.sum(rows * rows, axis=1, keepdims=True))


def _outer(left: Array, right: Array) -> Array:
    products = left[..., :, None] * right[..., None, :]
    return namespace(left).reshape(products, (*products.shape[:-2], 9))


def _null_vector(rows: Array, weights: Array) -> Array:
    """The unit vector that weighted (M or 1, N, 9) equations shrink most; NaN unless there is just one."""
    xp = namespace(rows)
    values, vectors = xp.linalg.eigh(finite((weights[..., None] * rows).mT @ rows))
    return xp.where(values[:, 1:2] > 1e-13 * values[:, -1:], vectors[..., 0], xp.nan)


def _gauss_newton(models: Array, slopes: Array, errors: Array, weights: Array, *fixed: Array) -> Array:
    """One step for (M, N, 9) slopes, with stiff springs against moving along the `fixed` unit vectors."""
    xp = namespace(models)
    slopes, errors = (xp.where(weights[..., None] > 0, part, 0.0) for part in (slopes, errors[..., None]))
    weighted = (weights[..., None] * slopes).mT
    normal = finite(weighted @ slopes)
    springs = sum(100 * finite(each[:, :, None] * each[:, None, :]) for each in fixed)
    stiffness = xp.linalg.trace(normal)[:, None, None] + 1e-30
    normal = normal + stiffness * (springs + 1e-11 * identity(9, models))
    return models - xp.linalg.solve(normal, finite(weighted @ errors))[..., 0]


def _from_frame(entries: list[float], frame: Frame) -> list[float]:
    """The transpose of a matrix times the frame's. Nine numbers go faster through Python than as arrays."""
    (x, y), unit = frame
    a, b, c, d, e, f, g, h, i = entries
    a, b, d, e, g, h = a / unit, b / unit, d / unit, e / unit, g / unit, h / unit
    return [a, d, g, b, e, h, c - a * x - b * y, f - d * x - e * y, i - g * x - h * y]


def _as_matrix(entries: list[float], scale: float, reference: Array) -> Array:
    scaled = [scale * entry for entry in entries]
    return like([scaled[:3], scaled[3:6], scaled[6:]], reference)


class HomographyEstimator(TransformEstimator):
    """The normalised DLT (Hartley 1997), and Gauss-Newton steps on the transfer distance."""

    solver_kernel, iterative, draws = "homography", True, 4

    def __init__(self) -> None:
        super().__init__(Homography, 2)
        self.sample_size = self.least_size = 4

    def solve_minimal(self, samples: Array) -> Array:
        _, inverse, before = _basis(with_ones(samples[..., :2]))
        corners, _, after = _basis(with_ones(samples[..., 2:]))
        growth = after / before
        # No view of a plane turns some triangles over and not the others.
        models = _unit_rows((corners * growth[:, None, :3]) @ inverse)
        return namespace(samples).where(_one_sign(growth), models, math.nan)

    def _rows(self, source: Array, destination: Array) -> Array:
        xp, nothing = namespace(source), 0 * source
        across = xp.concat([source, nothing, -destination[..., :1] * source], axis=-1)
        down = xp.concat([nothing, source, -destination[..., 1:] * source], axis=-1)
        return xp.concat([across, down], axis=-2)

    def solve(self, points: Array, weights: Array) -> Array:
        xp = namespace(points)
        rows = self._rows(with_ones(points[..., :2]), points[..., 2:])
        models = _null_vector(rows, xp.concat([weights, weights], axis=-1))
        return xp.where(xp.abs(determinant(self.matrices(models)))[:, None] > 1e-12, models, xp.nan)

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        xp, source = namespace(points), with_ones(points[:, :2])
        moved = source @ self.matrices(models).mT
        landed = moved[..., :2] / moved[..., 2:]
        errors = xp.reshape((landed - points[:, 2:]).mT, (models.shape[0], -1))
        slopes = self._rows(source / moved[..., 2:], landed)
        return _unit_rows(
            _gauss_newton(models, slopes, errors, xp.concat([weights, weights], axis=-1), models)
        )

    def build(self, model: Array, frames: list[Frame]) -> Any:
        (x, y), unit = frames[1]
        a, d, g, b, e, h, c, f, i = _from_frame(to_numpy(model).tolist(), frames[0])
        top = [unit * a + x * g, unit * b + x * h, unit * c + x * i]
        rows = [*top, unit * d + y * g, unit * e + y * h, unit * f + y * i, g, h, i]
        return trusted(Homography, matrix=_as_matrix(rows, 1 / i if abs(i) > 1e-100 else 1.0, model))


def _cubic_roots(c0: Array, c1: Array, c2: Array, c3: Array) -> Array:
    """The (M, 3) real roots of c0 + c1 t + c2 t² + c3 t³, padded with NaN."""
    xp, b, c, d = namespace(c0), c2 / (3 * c3), c1 / c3, c0 / c3
    p, q = b * b - c / 3, b * (c / 2 - b * b) - d / 2
    excess = q * q - p**3
    angle = xp.acos(q / xp.sqrt(p**3)) / 3
    roots = [2 * xp.sqrt(p) * xp.cos(angle + turn * 2 * math.pi / 3) for turn in range(3)]
    cube = xp.copysign((xp.abs(q) + xp.sqrt(excess)) ** (1 / 3), q)
    roots[0] = xp.where(excess > 0, cube + p / cube, roots[0])
    return xp.stack(roots, axis=1) - b[:, None]


def _cofactors(models: Array) -> Array:
    xp = namespace(models)
    return xp.reshape(adjugate(xp.reshape(models, (-1, 3, 3))).mT, (-1, 9))


class FundamentalEstimator(Estimator):
    """The seven-point and normalised eight-point solvers, and Gauss-Newton steps on the Sampson distance."""

    name, residual_kernel, iterative, shared_unit = "Fundamental", "sampson", True, True
    solver_kernel = "fundamental"
    sample_size, least_size, solutions, span = 7, 8, 3, 2

    def solve_minimal(self, samples: Array) -> Array:
        xp = namespace(samples)
        first, second = with_ones(samples[..., :2]), with_ones(samples[..., 2:])
        left, right = (basis[1] / basis[2][:, :3, None] for basis in (_basis(second), _basis(first)))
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
        return xp.where(xp.reshape(_one_sign(xp.sum(sides, axis=-1)), (-1, 1)), _unit_rows(matrices), xp.nan)

    def solve(self, points: Array, weights: Array) -> Array:
        xp = namespace(points)
        models = _null_vector(_outer(with_ones(points[..., 2:]), with_ones(points[..., :2])), weights)
        u, values, vt = xp.linalg.svd(xp.reshape(finite(models), (-1, 3, 3)))
        return _unit_rows((u[..., :2] * values[:, None, :2]) @ vt[:, :2, :])

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        xp, first, second = namespace(points), with_ones(points[:, :2]), with_ones(points[:, 2:])
        matrices, in_plane = xp.reshape(models, (-1, 3, 3)), like([1.0, 1.0, 0.0], points)
        in_second, in_first = first @ matrices.mT, (second @ matrices) * in_plane
        scale = xp.sum((in_second * in_plane) ** 2 + in_first**2, axis=-1, keepdims=True) ** -0.5
        errors = xp.sum(second * in_second, axis=-1, keepdims=True) * scale
        pull = errors * scale
        slopes = scale * (
            _outer(second - pull * in_second * in_plane, first) - _outer(second, pull * in_first)
        )
        models = _gauss_newton(
            models, slopes, errors[..., 0], weights, models, _unit_rows(_cofactors(models))
        )
        return self.restore(models)

    def restore(self, models: Array) -> Array:
        xp = namespace(models)
        for _ in range(3):  # Newton's method, back to rank two
            slope = _cofactors(models)
            volume = xp.sum(slope[:, :3] * models[:, :3], axis=1, keepdims=True)
            models = models - slope * (volume / xp.sum(slope * slope, axis=1, keepdims=True))
        return _unit_rows(models)

    def squared_residuals(self, models: Array, points: Array) -> Array:
        matrices = namespace(points).reshape(models, (-1, 3, 3))
        return sampson_distance(matrices, points[:, :2], points[:, 2:]) ** 2

    def build(self, model: Array, frames: list[Frame]) -> Any:
        rows = _from_frame(_from_frame(to_numpy(model).tolist(), frames[0]), frames[1])
        scale = math.copysign(1 / math.hypot(*rows), max(rows, key=abs) if abs(rows[8]) < 1e-9 else rows[8])
        return trusted(Fundamental, matrix=_as_matrix(rows, scale, model))


class ParallaxEstimator(FundamentalEstimator):
    """Given a plane's homography, two matches off the plane fix the epipole (Chum, Werner and Matas 2005)."""

    solver_kernel, sample_size, solutions = "parallax", 2, 1

    def __init__(self, homography: Array) -> None:
        self.homography = namespace(homography).reshape(homography, (3, 3))

    def solve_minimal(self, samples: Array) -> Array:
        lines = cross(with_ones(samples[..., :2]) @ self.homography.mT, with_ones(samples[..., 2:]))
        return _unit_rows(cross_matrix(cross(lines[:, 0, :], lines[:, 1, :])) @ self.homography)
