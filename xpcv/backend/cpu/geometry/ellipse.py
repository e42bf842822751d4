"""The kernel that finds the nearest points on ellipses."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import store_some
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_LANES = 16
_PAIRS = 2 * _LANES


@helper
def _length(x: Vector, y: Vector) -> Vector:
    return simd.sqrt(x * x + y * y)


@kernel
def _find_feet(ellipses: NDArray, points: NDArray, steps: int, out: NDArray, start: int, stop: int) -> None:
    count, plane, block = len(points) // 2, len(out) // 3, np.zeros(_PAIRS)
    for model in range(start, stop):
        a, b, angle = ellipses[5 * model + 2], ellipses[5 * model + 3], ellipses[5 * model + 4]
        turn_cos, turn_sin = math.cos(angle), math.sin(angle)
        for first in range(0, count, _LANES):
            for i in range(2 * min(_LANES, count - first)):
                block[i] = points[2 * first + i]
            pairs = simd.load(block, 0, _PAIRS)
            dx = simd.strided(pairs, 0, 2) - ellipses[5 * model]
            dy = simd.strided(pairs, 1, 2) - ellipses[5 * model + 1]
            along, across = dx * turn_cos + dy * turn_sin, dy * turn_cos - dx * turn_sin
            x, y = abs(along), abs(across)
            cos = sin = simd.splat(math.sqrt(0.5), _LANES)
            for _ in range(steps):
                pivot_x, pivot_y = cos * cos * cos * (a - b * b / a), sin * sin * sin * (b - a * a / b)
                reach = _length(cos * a - pivot_x, sin * b - pivot_y)
                reach /= simd.maximum(1e-100, _length(x - pivot_x, y - pivot_y))
                cos = simd.maximum(1e-12, (pivot_x + (x - pivot_x) * reach) * (1 / a))
                sin = simd.maximum(1e-12, (pivot_y + (y - pivot_y) * reach) * (1 / b))
                shrink = 1 / _length(cos, sin)
                cos, sin = cos * shrink, sin * shrink
            distance, at = _length(x - cos * a, y - sin * b), model * count + first
            is_within = _length(x * (1 / a), y * (1 / b)) < 1
            store_some(out, at, simd.where(is_within, -distance, distance), count - first)
            store_some(out, plane + at, simd.where(along < 0, -cos, cos), count - first)
            store_some(out, 2 * plane + at, simd.where(across < 0, -sin, sin), count - first)


def find_feet(ellipses: NDArray, points: NDArray, steps: int) -> tuple[NDArray, NDArray, NDArray]:
    """For each of the ellipses with all the points."""
    if ellipses.shape[-2:-1] not in ((), (1,)) or (ellipses.ndim > 1 and points.size != 2 * points.shape[-2]):
        return NotImplemented
    out = np.empty((3, *np.broadcast(ellipses[..., 0], points[..., 0]).shape))
    arguments = flat(ellipses, np.float64), flat(points, np.float64), steps, out.ravel()
    run_bands(_find_feet, ellipses.size // 5, *arguments, cost=20 * points.size)
    return out[0], out[1], out[2]
