"""Fitting homographies."""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.models import HOMOGRAPHY
from xpcv.backend.primitives import scalars
from xpcv.fit._affine import TransformEstimator
from xpcv.fit._estimator import TOLERANCES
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
from xpcv.geometry import Homography
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import (
    determinant,
    trusted,
)


def _rows(source: Array, destination: Array) -> Array:
    xp, nothing = namespace(source), 0 * source
    across = xp.concat([source, nothing, -destination[..., :1] * source], axis=-1)
    down = xp.concat([nothing, source, -destination[..., 1:] * source], axis=-1)
    return xp.concat([across, down], axis=-2)


class HomographyEstimator(TransformEstimator):
    """The normalised DLT (Hartley 1997), and Gauss-Newton steps on the transfer distance."""

    kind, iterative, draws = HOMOGRAPHY, True, 4
    softness = 4.0  # errors of matches between images have long tails

    def __init__(self) -> None:
        super().__init__(Homography, 2)
        self.sample_size = self.min_points = 4
        self.first_round = 128

    def solve_minimal(self, samples: Array) -> Array:
        _, inverse, before = projective_basis(with_ones(samples[..., :2]))
        corners, _, after = projective_basis(with_ones(samples[..., 2:]))
        growth = after / before
        # No view of a plane turns some triangles over and not the others.
        models = unit_rows((corners * growth[:, None, :3]) @ inverse)
        return namespace(samples).where(has_one_sign(growth), models, math.nan)

    def solve(self, points: Array, weights: Array) -> Array:
        xp = namespace(points)
        rows = _rows(with_ones(points[..., :2]), points[..., 2:])
        models = null_vector(rows, xp.concat([weights, weights], axis=-1))
        return xp.where(
            xp.abs(determinant(self.matrices(models)))[:, None] > TOLERANCES.min_variance, models, xp.nan
        )

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        xp, source = namespace(points), with_ones(points[:, :2])
        moved = source @ self.matrices(models).mT
        landed = moved[..., :2] / moved[..., 2:]
        errors = xp.reshape((landed - points[:, 2:]).mT, (models.shape[0], -1))
        jacobian = _rows(source / moved[..., 2:], landed)
        return unit_rows(
            gauss_newton_step(models, jacobian, errors, xp.concat([weights, weights], axis=-1), models)
        )

    def build(self, model: Array, normalizations: list[Normalization]) -> Homography:
        (x, y), unit = normalizations[1]
        a, d, g, b, e, h, c, f, i = denormalize_columns(scalars(model), normalizations[0])
        top = [unit * a + x * g, unit * b + x * h, unit * c + x * i]
        rows = [*top, unit * d + y * g, unit * e + y * h, unit * f + y * i, g, h, i]
        return trusted(Homography, matrix=as_matrix(rows, 1 / i if abs(i) > 1e-100 else 1.0))
