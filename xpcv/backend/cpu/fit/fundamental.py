"""Kernels for `fit._degeneracy`."""

import math
from typing import Any

import numpy as np

from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.cpu.fit.ransac_loop import squared_residual


@kernel
def _distances(points: Any, kind: int, model: Any, out: Any) -> None:
    for row in range(len(points)):
        x, y, u, v = points[row, 0], points[row, 1], points[row, 2], points[row, 3]
        out[row] = math.sqrt(squared_residual(kind & 1, model, x, y, u, v, 0.0, 0.0))


def distances_to(points: Any, estimator: Any, model: Any) -> Any:
    if estimator.solver_kernel is None:
        return NotImplemented
    out = np.empty(len(points))
    _distances(frozen(points), int(estimator.residual_kernel == "sampson"), flat(model), out)
    return out


@kernel
def _tally(points: Any, m: Any, parallax: Any, threshold: float, out: Any) -> None:
    misses, total, count = np.empty(len(points)), 0.0, 0
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        a, b, c = x * m[0] + y * m[1] + m[2], x * m[3] + y * m[4] + m[5], x * m[6] + y * m[7] + m[8]
        misses[row] = miss = abs(a * points[row, 2] + b * points[row, 3] + c) / math.sqrt(a * a + b * b)
        if miss < 2 * threshold:
            total, count = total + miss * miss, count + 1
    tolerance = 2 * math.sqrt(total / count) + 1e-3 * threshold
    for row in range(len(points)):
        for far in range(2):
            if parallax[row] > (2 + 4 * far) * tolerance:
                out[far, 0] += misses[row] < tolerance
                out[far, 1] += 1
                out[far, 2] += math.asin(tolerance / parallax[row]) * (2 / math.pi)


def tally_parallax(points: Any, model: Any, parallax: Any, threshold: float) -> Any:
    out = np.zeros((2, 3))
    _tally(frozen(points), flat(model), frozen(parallax), threshold, out)
    return out
