"""The kernel of calibration's Jacobian."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.camera.lens import distort
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.cpu.common.triples import Floats, apply, cross, rows_of


@kernel
def _fill_rows(
    points: Floats,
    pixels: Floats,
    weights: Floats,
    inner: Floats,
    rotations: Floats,
    shifts: Floats,
    free: NDArray[np.int64],
    out: Floats,
) -> None:
    fx, fy, skew, by_inner = inner[0], inner[1], inner[4], np.zeros(10)
    for view in range(len(points)):
        for row in range(points.shape[1]):
            rotated = apply(
                rows_of(rotations, 9 * view),
                (points[view, row, 0], points[view, row, 1], points[view, row, 2]),
            )
            scale, weight = 1 / (rotated[2] + shifts[view, 2]), weights[view, row, 0]
            x, y = (rotated[0] + shifts[view, 0]) * scale, (rotated[1] + shifts[view, 1]) * scale
            u, v, xx, xy, yy = distort(x, y, (inner[5], inner[6], inner[7], inner[8], inner[9]), math.sqrt)
            for axis in range(2):
                (a, b), line = (0.0, fy) if axis else (fx, skew), out[view, 2 * row + axis]
                across, down = (a * xx + b * xy) * scale * weight, (a * xy + b * yy) * scale * weight
                line[3], line[4], line[5] = by_shift = across, down, -across * x - down * y
                line[0], line[1], line[2] = cross(rotated, by_shift)
                r2, radial = x * x + y * y, a * x + b * y
                by_inner[0], by_inner[1], by_inner[4] = u * (1 - axis), v * axis, v * (1 - axis)
                by_inner[2], by_inner[3] = 1 - axis, axis
                by_inner[5], by_inner[6], by_inner[9] = radial * r2, radial * r2 * r2, radial * r2 * r2 * r2
                by_inner[7], by_inner[8] = 2 * radial * y + b * r2, 2 * radial * x + a * r2
                for column in range(len(free)):
                    line[6 + column] = weight * by_inner[free[column]]
                line[-1] = weight * (a * u + b * v + inner[2 + axis] - pixels[view, row, axis])


def normal_equations(
    points: Floats,
    pixels: Floats,
    weights: Floats,
    inner: Floats,
    rotations: Floats,
    shifts: Floats,
    free: NDArray[np.int64],
) -> Floats:
    if len(inner) != 10:  # only Brown's five coefficients
        return NotImplemented
    rows = np.empty((len(points), 2 * points.shape[1], 7 + len(free)))
    _fill_rows(
        *map(frozen, (points, pixels, weights, inner)), flat(rotations), frozen(shifts), frozen(free), rows
    )
    return rows.mT @ rows
