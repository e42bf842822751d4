"""Kernels that pick a plane's steepest pixels, and sample it through a blur."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands


@kernel
def _pick_rows(
    plane: NDArray[np.float32], cell: int, out: NDArray[np.float32], start: int, stop: int
) -> None:
    span = out.shape[1] * cell
    best, owner = np.empty(span, np.float32), np.empty(span, np.int32)
    for row in range(start, stop):
        for x in range(span):
            best[x], owner[x] = 0, row * cell + 1
        for y in range(row * cell + 1, row * cell + cell + 1):
            above, own, below = plane[y - 1], plane[y], plane[y + 1]
            for x in range(span):
                slope = abs(own[np.uint64(x + 2)] - own[x]) + abs(
                    below[np.uint64(x + 1)] - above[np.uint64(x + 1)]
                )
                wins = (slope > best[x]) & (slope < np.float32(np.inf))
                best[x], owner[x] = slope if wins else best[x], np.int32(y) if wins else owner[x]
        for column in range(out.shape[1]):
            at = column * cell
            for x in range(at + 1, at + cell):
                at = x if (best[x] > best[at]) | ((best[x] == best[at]) & (owner[x] < owner[at])) else at
            out[row, column, 0], out[row, column, 1] = 2 * at + 2, 2 * owner[at]


def steepest_pixels(plane: NDArray[np.float32], cell: int) -> NDArray[np.float32]:
    out = np.empty((*((side - 2) // cell for side in plane.shape), 2), np.float32)
    run_bands(_pick_rows, len(out), frozen(plane), cell, out, cost=cell * plane.shape[1])
    return out.reshape(-1, 2)


@helper
def _window(offsets: Vector) -> tuple[Vector, Vector]:
    bell = simd.maximum(1 - offsets * offsets * 0.0625, 0)
    power = (bell * bell) * (bell * bell) * bell * (1 / 2.7279)
    return power * bell, offsets * power * 0.75


@kernel
def _sample_points(
    plane: NDArray[np.float32],
    xy: NDArray[np.float32],
    m: tuple[float, ...],
    steps: NDArray[np.float32],
    min_known: float,
    out: NDArray[np.float32],
    start: int,
    stop: int,
) -> None:
    (height, width), ramp = plane.shape, simd.load(steps, 0, 8)
    for i in range(start, stop):
        u, v = xy[i, 0], xy[i, 1]
        scale = 1 / (m[6] * u + m[7] * v + m[8])
        x, y = (m[0] * u + m[1] * v + m[2]) * scale, (m[3] * u + m[4] * v + m[5]) * scale
        out[0, i] = out[1, i] = out[2, i] = np.nan
        if not ((x > -1) & (x < width) & (y > -1) & (y < height)):
            continue
        left, top = min(max(int(x) - 3, 0), width - 8), min(max(int(y) - 3, 0), height - 8)
        (across, across_slope), (down, down_slope) = _window(ramp + (left - x)), _window(ramp + (top - y))
        # Points that follow each other move alike.
        later = np.uint64(min(i + 4, stop - 1))
        ahead = (top + int(xy[later, 1] - v)) * width + left + int(xy[later, 0] - u)
        sums = sums_slope = weights = weights_slope = ramp * 0
        for row in range(8):
            simd.prefetch(plane, ahead + row * width)
            simd.prefetch(plane, ahead + row * width + 7)
            values = simd.load(plane, (top + row) * width + left, 8)
            known = abs(values) < np.inf
            values, ones = simd.where(known, values, 0), simd.convert(known, np.float32)
            sums, sums_slope = sums + values * down[row], sums_slope + values * down_slope[row]
            weights, weights_slope = weights + ones * down[row], weights_slope + ones * down_slope[row]
        weight = simd.total(weights * across)
        if weight > min_known:
            out[0, i] = value = simd.total(sums * across) / weight
            out[1, i] = simd.total((sums - weights * value) * across_slope) / weight
            out[2, i] = simd.total((sums_slope - weights_slope * value) * across) / weight


def sample_smoothly(
    plane: NDArray[np.float32], xy: NDArray[np.float32], matrix: tuple[float, ...], min_known: float
) -> NDArray[np.float32]:
    out, steps = np.empty((3, len(xy)), np.float32), np.arange(8, dtype=np.float32)
    run_bands(_sample_points, len(xy), frozen(plane), frozen(xy), matrix, steps, min_known, out, cost=64)
    return out
