"""Kernels that measure polygons, and tell which points lie in them."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.threads import run_bands

_LANES = 32  # sides at a time


@kernel
def _sum_triangles(xy: NDArray) -> float:
    total = 0.0
    for i in range(len(xy) // 2 - 1):
        x0, y0, x1, y1 = xy[2 * i], xy[2 * i + 1], xy[2 * i + 2], xy[2 * i + 3]
        total += (x0 - xy[0]) * (y1 - xy[1]) - (y0 - xy[1]) * (x1 - xy[0])
    return abs(total) / 2


def enclosed_area(corners: NDArray) -> NDArray:
    return np.array(_sum_triangles(flat(corners)))


@kernel(reassociate=True)
def _sum_sides(xy: NDArray, closed: bool) -> float:
    total = math.hypot(xy[-2] - xy[0], xy[-1] - xy[1]) if closed and len(xy) else 0.0
    for i in range(len(xy) // 2 - 1):
        dx, dy = xy[2 * i + 2] - xy[2 * i], xy[2 * i + 3] - xy[2 * i + 1]
        total += math.sqrt(dx * dx + dy * dy)
    return total


def path_length(corners: NDArray, closed: bool) -> NDArray:
    return np.array(_sum_sides(flat(corners), closed))


@kernel
def _count_crossings(points: NDArray, corners: NDArray, out: NDArray, start: int, stop: int) -> None:
    count = len(corners)
    heights = np.full(count + 1 + _LANES, np.nan)
    for i in range(count + (count > 0)):
        heights[i] = corners[i % count, 1]
    for point in range(start, stop):
        x, y, is_odd = points[point, 0], points[point, 1], False
        for first in range(0, count, _LANES):
            word = simd.bits(simd.load(heights, first, _LANES) <= y)
            word ^= simd.bits(simd.load(heights, first + 1, _LANES) <= y)
            word &= (1 << min(count - first, _LANES)) - 1
            while word:
                i, word = first + simd.lowest_bit(word), word & (word - 1)
                x0, x1, y0, y1 = corners[i, 0], corners[i + 1 - count, 0], heights[i], heights[i + 1]
                is_odd ^= x0 + (y - y0) * (x1 - x0) / (y1 - y0) <= x
        out[point] = is_odd


def odd_crossings(points: NDArray, corners: NDArray) -> NDArray:
    out = np.empty(len(points), bool)
    run_bands(_count_crossings, len(points), frozen(points), frozen(corners), out, cost=len(corners) / 4)
    return out
