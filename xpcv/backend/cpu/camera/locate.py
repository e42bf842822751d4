"""Kernels for the reprojection errors of poses. They read the matches by column, so that loops vectorise."""

import numpy as np

from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.triples import Floats


@helper
def _view(m: Floats, X: float, Y: float, Z: float) -> tuple[float, float, float]:
    depth = m[6] * X + m[7] * Y + m[8] * Z + m[11]
    near = 1 / depth if depth > 0 else np.nan
    return (
        (m[0] * X + m[1] * Y + m[2] * Z + m[9]) * near,
        (m[3] * X + m[4] * Y + m[5] * Z + m[10]) * near,
        near,
    )


@kernel
def _fill_errors(c: Floats, models: Floats, out: Floats) -> None:
    for model in range(len(models)):
        pose, line = models[model], out[model]
        for at in range(len(line)):
            x, y, _ = _view(pose, c[2, at], c[3, at], c[4, at])
            x, y = x - c[5, at], y - c[6, at]
            line[at] = (c[8, at] * x + c[9, at] * y) ** 2 + (c[10, at] * x + c[11, at] * y) ** 2


def pose_errors(points: Floats, models: Floats) -> Floats:
    out = np.empty((len(models), len(points)))
    _fill_errors(frozen(points.T), frozen(models), out)
    return out


@kernel
def _fill_rows(c: Floats, models: Floats, out: Floats) -> None:
    count = c.shape[1]
    for model in range(len(models)):
        pose, rows = models[model], out[model]
        for at in range(count):
            x, y, near = _view(pose, c[2, at], c[3, at], c[4, at])
            for axis in range(2):
                a, b, to = c[8 + 2 * axis, at], c[9 + 2 * axis, at], at + axis * count
                radial = a * x + b * y
                rows[0, to], rows[1, to], rows[2, to] = -radial * y - b, radial * x + a, b * x - a * y
                rows[3, to], rows[4, to], rows[5, to] = a * near, b * near, -radial * near
                rows[6, to] = a * (x - c[5, at]) + b * (y - c[6, at])


def pose_rows(points: Floats, models: Floats) -> Floats:
    out = np.empty((len(models), 7, 2 * len(points)))
    _fill_rows(frozen(points.T), frozen(models), out)
    return out
