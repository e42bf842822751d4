"""What the estimators of homographies and fundamental matrices share. Models are nine numbers of unit length.

Both minimal solvers first take four of the points to the standard projective basis. That leaves a
homography nothing to solve, and a fundamental matrix three equations (Carlsson and Weinshall 1998).
"""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.primitives import from_scalars
from xpcv.fit._estimator import TOLERANCES, finite
from xpcv.fit._normalization import Normalization
from xpcv.geometry._matrices import (
    adjugate,
    determinant,
    identity,
    solve,
)


def projective_basis(points: Array) -> tuple[Array, Array, Array]:
    """For (M, N, 3) points: the first three as columns, their adjugate, and the four triangles' areas."""
    xp, corners = namespace(points), points[:, :3, :].mT
    inverse = adjugate(corners)
    areas = xp.concat([(inverse @ points[:, 3, :, None])[..., 0], determinant(corners)[:, None]], axis=1)
    return corners, inverse, xp.where(xp.abs(areas) > TOLERANCES.min_area, areas, xp.nan)


def has_one_sign(values: Array) -> Array:
    xp = namespace(values)
    return xp.all(values > 0, axis=-1, keepdims=True) | xp.all(values < 0, axis=-1, keepdims=True)


def unit_rows(matrices: Array) -> Array:
    xp = namespace(matrices)
    rows = xp.reshape(matrices, (-1, 9))
    return rows / xp.sqrt(xp.sum(rows * rows, axis=1, keepdims=True))


def null_vector(rows: Array, weights: Array) -> Array:
    """The unit vector that weighted (M or 1, N, 9) equations shrink most; NaN unless there is just one."""
    xp = namespace(rows)
    values, vectors = xp.linalg.eigh(finite((weights[..., None] * rows).mT @ rows))
    return xp.where(values[:, 1:2] > TOLERANCES.min_variance / 10 * values[:, -1:], vectors[..., 0], xp.nan)


def gauss_newton_step(models: Array, jacobian: Array, errors: Array, weights: Array, *fixed: Array) -> Array:
    """One step for an (M, N, 9) Jacobian, with a penalty on moving along the `fixed` unit vectors."""
    xp = namespace(models)
    jacobian, errors = (xp.where(weights[..., None] > 0, part, 0.0) for part in (jacobian, errors[..., None]))
    weighted = (weights[..., None] * jacobian).mT
    normal = finite(weighted @ jacobian)
    directions = finite(xp.stack(fixed, axis=2))
    penalties = TOLERANCES.penalty * (directions @ directions.mT)
    trace = xp.linalg.trace(normal)[:, None, None] + 1e-30
    normal = normal + trace * (penalties + TOLERANCES.ridge * identity(9, models))
    return models - solve(normal, finite(weighted @ errors))[..., 0]


def denormalize_columns(entries: list[float], normalization: Normalization) -> list[float]:
    """The transpose of a matrix times the normalization's. Nine numbers are faster as Python floats."""
    (x, y), unit = normalization
    a, b, c, d, e, f, g, h, i = entries
    a, b, d, e, g, h = a / unit, b / unit, d / unit, e / unit, g / unit, h / unit
    return [a, d, g, b, e, h, c - a * x - b * y, f - d * x - e * y, i - g * x - h * y]


def as_matrix(entries: list[float], scale: float) -> Array:
    a, b, c, d, e, f, g, h, i = entries
    return from_scalars(
        [
            [scale * a, scale * b, scale * c],
            [scale * d, scale * e, scale * f],
            [scale * g, scale * h, scale * i],
        ]
    )
