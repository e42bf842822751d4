"""The kernel that fits a line to points as they are."""

import math

import numpy as np

from xpcv.backend.cpu.common.jit import kernel, owned
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.cpu.fit.closed_forms import thinnest_direction


@kernel(reassociate=True)
def _fit_line(points: Floats, lean: float, out: Floats) -> None:
    x = y = xx = xy = yy = squares = 0.0
    for row in range(len(points)):
        x, y = x + points[row, 0], y + points[row, 1]
    x, y = x / len(points), y / len(points)
    for row in range(len(points)):
        u, v = points[row, 0] - x, points[row, 1] - y
        xx, xy, yy = xx + u * u, xy + u * v, yy + v * v
    a, b, _ = thinnest_direction(xx, xy, yy)
    for row in range(len(points)):
        offset = a * (points[row, 0] - x) + b * (points[row, 1] - y)
        squares += offset * offset
    sign = math.copysign(1.0, a if abs(a) >= abs(b) * lean else b)
    out[0], out[1], out[2] = sign * a, sign * b, sign * (a * x + b * y)
    out[3], out[4] = math.sqrt(squares / len(points)), math.sqrt((xx + yy) / len(points))


def fit_line(points: Floats, lean: float) -> Floats:
    out = np.empty(5)
    _fit_line(owned(points), lean, out)
    return out
