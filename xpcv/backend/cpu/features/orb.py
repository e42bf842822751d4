"""The kernel that describes ORB's patches. It sums only the pixels that they cover."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.threads import run_bands


@kernel
def _describe(
    level: NDArray,
    width: int,
    pixels: NDArray,
    disc: NDArray,
    ends: NDArray,
    reach: int,
    angles: NDArray,
    packed: NDArray,
    start: int,
    stop: int,
) -> None:
    side, count = 2 * reach + 1, ends.shape[1] // 2
    sums, columns = np.empty(side * side, np.float32), np.empty(side + 2, np.float32)
    places, middle = np.empty(2 * count, np.uint32), reach * side + reach
    for point in range(start, stop):
        for y in range(side):
            at = pixels[point] + (y - reach) * width - reach - 1
            for run in range(0, side + 2, 16):
                x = min(run, side - 14)
                simd.store(
                    columns,
                    x,
                    simd.load(level, at + x - width, 16)
                    + simd.load(level, at + x, 16)
                    + simd.load(level, at + x + width, 16),
                )
            for run in range(0, side, 16):
                x = min(run, side - 16)
                simd.store(
                    sums,
                    y * side + x,
                    simd.load(columns, x, 16) + simd.load(columns, x + 1, 16) + simd.load(columns, x + 2, 16),
                )
        across = down = 0.0
        for k in range(disc.shape[1]):
            value = np.float64(sums[middle + int(disc[1, k] * side + disc[0, k])])
            across, down = across + value * disc[0, k], down + value * disc[1, k]
        angle = math.atan2(down, across)
        cos, sin = (1.0, 0.0) if math.isnan(angle) else (math.cos(angle), math.sin(angle))
        for k in range(2 * count):
            places[k] = np.int32(
                middle
                + np.rint(sin * ends[0, k] + cos * ends[1, k]) * side
                + np.rint(cos * ends[0, k] - sin * ends[1, k])
            )
        known = True
        for byte in range(count // 8):
            code = 0
            for bit in range(8):
                first, second = sums[places[8 * byte + bit]], sums[places[count + 8 * byte + bit]]
                code, known = code | int(first < second) << bit, known & math.isfinite(first + second)
            packed[point, byte] = code
        angles[point] = angle if known else np.nan


def compare_patches(level: NDArray, pixels: NDArray, disc: NDArray, ends: NDArray) -> tuple[NDArray, NDArray]:
    reach = round(float(max(np.hypot(*ends).max(), np.abs(disc).max())))
    if reach < 8:
        return NotImplemented
    angles, packed = np.empty(len(pixels), np.float32), np.empty((len(pixels), ends.shape[1] // 16), np.uint8)
    run_bands(
        _describe,
        len(pixels),
        flat(level),
        level.shape[2],
        flat(pixels, np.int64),
        frozen(disc),
        frozen(ends),
        reach,
        angles,
        packed,
        cost=4000,
    )
    return angles, packed
