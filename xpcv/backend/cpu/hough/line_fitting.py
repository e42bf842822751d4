"""Kernels that follow candidate lines across an edge image."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

if TYPE_CHECKING:
    from xpcv.hough._line_fitting import Tracks

ANY = 255
FRACTION_BITS, PIECE, SAMPLES = 24, 32, 8
_ONE = 2.0**FRACTION_BITS


@helper
def _gather_bands(
    codes: NDArray[np.uint8], starts: NDArray[np.int32], stride: int, bands: NDArray[np.int32]
) -> None:
    """Pack the four codes across the line at each step into a word."""
    if stride == 1:
        for step in range(PIECE):
            simd.store(bands, step, simd.reinterpret(simd.load(codes, starts[step], 4), np.int32))
    else:
        for step in range(PIECE):
            word = 0
            for i in range(4):
                word |= codes[np.uint64(starts[step] + i * stride)] << 8 * i
            bands[step] = word


@helper
def _supporting(bands: NDArray[np.int32], degrees: int, spread: int) -> Vector:
    """A byte of 1 for each packed code that agrees with the line."""
    codes = simd.reinterpret(simd.load(bands, 0, PIECE), np.uint8)
    apart = simd.maximum(codes, degrees + 1) - simd.minimum(codes, degrees + 1)
    agrees = (codes == ANY) | ((codes != 0) & (simd.minimum(apart, 180 - apart) <= spread))
    return simd.reinterpret(simd.convert(agrees, np.uint8), np.int32)


@helper
def _trace(
    pixels: NDArray[np.uint8],
    sizes: tuple[int, ...],
    line: tuple[int, ...],
    tolerance: int,
    spread: int,
    starts: NDArray[np.int32],
    bands: NDArray[np.int32],
    out: NDArray[np.float64],
) -> None:
    """The moments of each piece of a line, which is one vector of steps.

    Its sums are taken from its own first step and row, to fit int32.
    """
    (steps, across, along_stride, stride), (intercept, slope, degrees) = sizes, line
    for step in range(PIECE):
        starts[step] = step
    t = simd.load(starts, 0, PIECE)
    for first in range(0, steps, PIECE):
        moments = out[first // PIECE]
        simd.store(moments, 0, simd.splat(0.0, 6))
        center = intercept + slope * first
        farthest = center + slope * PIECE
        if (
            max(center, farthest) + tolerance < 0
            or (min(center, farthest) - tolerance) >> FRACTION_BITS >= across
        ):
            continue
        v0 = center >> FRACTION_BITS
        drift = t * slope + (center - (v0 << FRACTION_BITS))
        low = simd.maximum(-((tolerance - drift) >> FRACTION_BITS), -v0)
        high = simd.where(
            t < steps - first, simd.minimum((drift + tolerance) >> FRACTION_BITS, across - 1 - v0), low - 1
        )
        number = offset = simd.splat(np.int32(0), PIECE)
        for skipped in range(0, (2 * tolerance >> FRACTION_BITS) + 1, 4):
            base = simd.minimum(low + skipped, across - 4 - v0)
            simd.store(starts, 0, simd.minimum(t + first, steps - 1) * along_stride + (base + v0) * stride)
            _gather_bands(pixels, starts, stride, bands)
            hits = _supporting(bands, degrees, spread)
            for i in range(4):
                v = base + i
                hit = simd.where((v >= low + skipped) & (v <= high), hits >> 8 * i & 1, 0)
                number += hit
                offset += v & -hit
        n, sum_t, sum_v = simd.total(number), simd.total(number * t), simd.total(offset)
        moments[0] = simd.count_bits(simd.bits(number > 0))
        moments[1], moments[2], moments[3] = n, sum_t + first * n, sum_v + v0 * n
        moments[4] = simd.total(number * t * t) + first * (2 * sum_t + first * n)
        moments[5] = simd.total(offset * t) + first * sum_v + v0 * (sum_t + first * n)


@helper
def _fit(moments: NDArray[np.float64], intercept: float, slope: float) -> tuple[float, float, float]:
    """The line through the pieces, or the given one if they fix none, and how many steps have support."""
    support = n = t = v = tt = tv = 0.0
    for piece in range(len(moments)):
        own = moments[piece]
        weight = own[0] * own[0] * own[0]
        support, n, t, v = support + own[0], n + weight * own[1], t + weight * own[2], v + weight * own[3]
        tt, tv = tt + weight * own[4], tv + weight * own[5]
    n = max(n, 1.0)
    t, v = t / n, v / n
    variance = tt / n - t * t
    if variance > 0.1:
        slope = np.rint(min(max((tv / n - t * v) / variance, -2.0), 2.0) * _ONE) / _ONE
        intercept = np.rint((v - slope * t) * _ONE) / _ONE
    return intercept, slope, support


@helper
def _best_stretch(moments: NDArray[np.float64]) -> float:
    best = running = 0.0
    for piece in range(len(moments)):
        running = max(running + 2 * moments[piece, 0] - PIECE, 0.0)
        best = max(best, running)
    return best


@helper
def _sample(moments: NDArray[np.float64], steep: int, out: NDArray[np.float64]) -> None:
    total = 0.0
    for piece in range(len(moments)):
        total += moments[piece, 0] * moments[piece, 0]
    piece, running = 0, moments[0, 0] * moments[0, 0]
    for sample in range(SAMPLES):
        while running < total * ((sample + 0.5) / SAMPLES):
            piece += 1
            running += moments[piece, 0] * moments[piece, 0]
        n = max(moments[piece, 1], 1.0)
        out[sample, steep], out[sample, 1 - steep] = moments[piece, 2] / n, moments[piece, 3] / n


@kernel
def _follow_lines(
    codes: NDArray[np.uint8],
    shape: tuple[int, ...],
    tracks: tuple[NDArray[np.uint8], NDArray[np.float64], NDArray[np.float64]],
    tolerances: NDArray[np.int64],
    spread: int,
    fits: NDArray[np.float64],
    samples: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    images, height, width = shape
    starts, bands = np.empty(PIECE, np.int32), np.empty(PIECE, np.int32)
    room = np.empty((-(-max(height, width) // PIECE), 6))
    for item in range(start, stop):
        steep, intercept, slope = np.int64(tracks[0][item]), tracks[1][item], tracks[2][item]
        sizes = (height, width, width, 1) if steep else (width, height, 1, width)
        pixels, moments = (
            codes[item // (len(fits) // images) * height * width :],
            room[: -(-sizes[0] // PIECE)],
        )
        for fit in range(len(tolerances)):
            tilt = math.degrees(math.atan(slope))
            degrees = np.int64(np.rint((180 - tilt if steep else 90 + tilt) + math.degrees(1e-9))) % 180
            line = np.int64(np.rint(intercept * _ONE)), np.int64(np.rint(slope * _ONE)), degrees
            _trace(pixels, sizes, line, tolerances[fit], spread, starts, bands, moments)
            intercept, slope, fits[item, 2] = _fit(moments, intercept, slope)
        fits[item, 0], fits[item, 1] = intercept, slope
        fits[item, 3] = _best_stretch(moments)
        _sample(moments, steep, samples[item])


def follow_lines(
    codes: NDArray[np.uint8], tracks: "Tracks", tolerances: tuple[int, ...], spread: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if min(codes.shape[1:]) < 4:
        return NotImplemented
    shape, total = tracks.slope.shape, tracks.slope.size
    fits, samples = np.empty((total, 4)), np.empty((total, SAMPLES, 2))
    columns = tuple(flat(np.asarray(column)) for column in tracks)
    arguments = flat(codes), codes.shape, columns, np.array(tolerances), spread, fits, samples
    run_bands(_follow_lines, total, *arguments, cost=8 * len(tolerances) * max(codes.shape[1:]))
    return fits.reshape(*shape, 4), samples.reshape(*shape, SAMPLES, 2)
