"""The kernel that intersects rays."""

import math

import numpy as np

from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.triples import (
    Floats,
    Matrix,
    Triple,
    apply,
    cofactors,
    dot,
    plus,
    plus_outer,
    rows_of,
    times,
    transposed,
)
from xpcv.backend.threads import run_bands

_ZERO = 0.0, 0.0, 0.0


@helper
def _triple(values: Floats, row: int) -> Triple:
    return values[3 * row], values[3 * row + 1], values[3 * row + 2]


@helper
def _solve(normal: Matrix, target: Triple) -> tuple[Triple, float]:
    inverse = cofactors(normal)
    determinant = dot(inverse[0], normal[0])
    return times(apply(inverse, target), 1 / determinant), determinant


@kernel
def _intersect_rows(
    seen: Floats,
    rotations: Floats,
    sensors: Floats,
    centers: Floats,
    steps: int,
    min_determinant: float,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    views, count = len(centers) // 3, len(out)
    for row in range(start, stop):
        normal, target = ((1.0 * views, 0.0, 0.0), (0.0, 1.0 * views, 0.0), (0.0, 0.0, 1.0 * views)), _ZERO
        for view in range(views):
            local, center = _triple(seen, view * count + row), _triple(centers, view)
            ray, scale = apply(transposed(rows_of(rotations, 9 * view)), local), -1 / dot(local, local)
            normal = plus_outer(normal, ray, ray, scale)
            target = plus(plus(target, center, 1.0), ray, scale * dot(center, ray))
        point, determinant = _solve(normal, target)
        for _ in range(steps):
            normal, target = (_ZERO, _ZERO, _ZERO), _ZERO
            for view in range(views):
                m, (u, v, _) = rows_of(rotations, 9 * view), _triple(seen, view * count + row)
                x, y, depth = apply(m, plus(point, _triple(centers, view), -1.0))
                scale = 1 / depth
                x, y = x * scale, y * scale
                across, down = plus(m[0], m[2], -x), plus(m[1], m[2], -y)
                for at in range(4 * view, 4 * view + 4, 2):
                    a, b = sensors[at], sensors[at + 1]
                    jacobian = plus(times(across, a * scale), down, b * scale)
                    normal = plus_outer(normal, jacobian, jacobian, 1.0)
                    target = plus(target, jacobian, a * (u - x) + b * (v - y))
            step = _solve(normal, target)[0]
            if math.isfinite(dot(step, step)):
                point = plus(point, step, 1.0)
        valid = determinant > min_determinant
        for view in range(views):
            valid &= dot(_triple(rotations, 3 * view + 2), plus(point, _triple(centers, view), -1.0)) > 0
        out[row, 0], out[row, 1], out[row, 2] = times(point, 1.0 if valid else np.nan)


def intersect_rays(
    seen: Floats, rotations: Floats, sensors: Floats, centers: Floats, steps: int, min_determinant: float
) -> Floats:
    out, arrays = np.empty(seen.shape[1:]), map(flat, (seen, rotations, sensors, centers))
    run_bands(_intersect_rows, len(out), *arrays, steps, min_determinant, out, cost=200 * len(seen))
    return out
