"""The kernel that counts the matches off a plane."""

import math

import numpy as np

from xpcv.backend.cpu.common.jit import flat, frozen, kernel, owned
from xpcv.backend.cpu.common.triples import Floats


@kernel
def _tally(
    points: Floats,
    m: Floats,
    parallax: Floats,
    radius: float,
    deviations: float,
    min_tolerance: float,
    levels: tuple[float, float],
    out: Floats,
) -> None:
    residuals, total, count = np.empty(len(points)), 0.0, 0
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        a, b, c = x * m[0] + y * m[1] + m[2], x * m[3] + y * m[4] + m[5], x * m[6] + y * m[7] + m[8]
        residuals[row] = residual = abs(a * points[row, 2] + b * points[row, 3] + c) / math.sqrt(
            a * a + b * b
        )
        if residual < radius:
            total, count = total + residual * residual, count + 1
    tolerance = deviations * math.sqrt(total / count) + min_tolerance
    for row in range(len(points)):
        for level in range(2):
            if parallax[row] > levels[level] * tolerance:
                out[level, 0] += residuals[row] < tolerance
                out[level, 1] += 1
                out[level, 2] += math.asin(tolerance / parallax[row]) * (2 / math.pi)


def tally_parallax(
    points: Floats,
    model: Floats,
    parallax: Floats,
    radius: float,
    deviations: float,
    min_tolerance: float,
    levels: tuple[float, float],
) -> Floats:
    out = np.zeros((2, 3))
    _tally(owned(points), flat(model), frozen(parallax), radius, deviations, min_tolerance, levels, out)
    return out
