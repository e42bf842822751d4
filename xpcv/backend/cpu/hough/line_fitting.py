"""Kernels that follow candidate lines across an edge image."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

if TYPE_CHECKING:
    from xpcv.hough._line_fitting import Traces

ANY = 255
FRACTION_BITS, PIECE, SAMPLES = 24, 32, 8
STEPS = np.arange(PIECE, dtype=np.int32)
_ONE = 2.0**FRACTION_BITS


@helper
def _gather_bands(codes: NDArray[np.uint8], starts: NDArray[np.int32], stride: int) -> Vector:
    """The four codes across the line at each step, as a word."""
    if stride == 1:
        return gather(codes, 0, starts, 0, PIECE, np.int32)
    words = simd.splat(np.int32(0), PIECE)
    for i in range(4):
        words |= simd.convert(gather(codes, i * stride, starts, 0, PIECE, np.uint8), np.int32) << 8 * i
    return words


@helper
def _agrees(codes: Vector, degrees: int, spread: int) -> Vector:
    """Bytes wrap around, so one subtraction tests a range. Degrees wrap too, into a second range."""
    low, high = max(degrees - spread, 0), min(degrees + spread, 179)
    first = degrees - spread + 180 if degrees < spread else 0 if degrees + spread > 179 else low
    last = 179 if degrees < spread else degrees + spread - 180 if degrees + spread > 179 else low
    past_low, past_first = (
        simd.convert(codes - (low + 1), np.uint8),
        simd.convert(codes - (first + 1), np.uint8),
    )
    return (past_low <= high - low) | (past_first <= last - first) | (codes == ANY)


@helper
def count_support(
    pixels: NDArray[np.uint8],
    sizes: tuple[int, ...],
    line: tuple[int, ...],
    first: int,
    tolerance: int,
    spread: int,
    starts: NDArray[np.int32],
) -> tuple[Vector, Vector, int]:
    """At each step of the piece from `first`: how many pixels support a line, and the sum of their v - v0.

    Returns v0 as well. Measuring from there keeps the sums within int32.
    """
    (steps, across, along_stride, stride), (intercept, slope, degrees) = sizes, line
    t, center = simd.load(STEPS, 0, PIECE), intercept + slope * first
    v0, farthest = center >> FRACTION_BITS, center + slope * (PIECE - 1)
    top = max(-((tolerance - min(center, farthest)) >> FRACTION_BITS), 0)
    bottom = min((max(center, farthest) + tolerance) >> FRACTION_BITS, across - 1)
    number = offset = simd.splat(np.int32(0), PIECE)
    if top > bottom:
        return number, offset, v0
    drift = t * slope + (center - (v0 << FRACTION_BITS))
    low = simd.maximum(-((tolerance - drift) >> FRACTION_BITS), -v0)
    high = simd.minimum((drift + tolerance) >> FRACTION_BITS, across - 1 - v0)
    high = simd.where(t < steps - first, high, low - 1)
    if along_stride == 1 and bottom * stride + first + PIECE <= len(pixels):
        # A shallow line takes each row that it crosses as one vector.
        lowest, highest = simd.convert(low, np.int16), simd.convert(high, np.int16)
        count = total = simd.splat(np.int16(0), PIECE)
        for v in range(top - v0, bottom - v0 + 1):
            row = simd.load(pixels, (v + v0) * stride + first, PIECE)
            hit = _agrees(row, degrees, spread) & (lowest <= v) & (highest >= v)
            count, total = simd.where(hit, count + 1, count), simd.where(hit, total + v, total)
        return simd.convert(count, np.int32), simd.convert(total, np.int32), v0
    ones = simd.splat(np.int32(0x01010101), PIECE)
    for skipped in range(0, (2 * tolerance >> FRACTION_BITS) + 1, 4):
        base = simd.minimum(low + skipped, across - 4 - v0)
        simd.store(starts, 0, simd.minimum(t + first, steps - 1) * along_stride + (base + v0) * stride)
        codes = simd.reinterpret(_gather_bands(pixels, starts, stride), np.uint8)
        hits = simd.reinterpret(simd.convert(_agrees(codes, degrees, spread), np.uint8), np.int32)
        # Keep the bytes in the band. A product then sums them, plainly or by their place, in its top byte.
        before, after = low + skipped - base, base + 3 - high
        wanted = ones << 8 * simd.minimum(before, 3) & ones >> 8 * simd.minimum(simd.maximum(after, 0), 3)
        hits = simd.where((before < 4) & (after < 4), hits & wanted, 0)
        own = hits * ones >> 24
        number += own
        offset += own * base + (hits * 0x00010203 >> 24)
    return number, offset, v0


@helper
def _trace(
    pixels: NDArray[np.uint8],
    sizes: tuple[int, ...],
    line: tuple[int, ...],
    tolerance: int,
    spread: int,
    starts: NDArray[np.int32],
    out: NDArray[np.float64],
) -> None:
    """The moments of each piece of a line, which is one vector of steps."""
    t = simd.load(STEPS, 0, PIECE)
    for first in range(0, sizes[0], PIECE):
        moments = out[first // PIECE]
        number, offset, v0 = count_support(pixels, sizes, line, first, tolerance, spread, starts)
        filled = simd.bits(number > 0)
        if filled == 0:
            for column in range(6):
                moments[column] = 0
            continue
        n, sum_t, sum_v = simd.total(number), simd.total(number * t), simd.total(offset)
        moments[0] = simd.count_bits(filled)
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
    starts = np.empty(PIECE, np.int32)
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
            _trace(pixels, sizes, line, tolerances[fit], spread, starts, moments)
            intercept, slope, support = _fit(moments, intercept, slope)
            fits[item, 2] = min(support, fits[item, 2]) if 0 < fit == len(tolerances) - 1 else support
        fits[item, 0], fits[item, 1] = intercept, slope
        fits[item, 3] = _best_stretch(moments)
        _sample(moments, steep, samples[item])


def follow_lines(
    codes: NDArray[np.uint8], tracks: "Traces", tolerances: tuple[int, ...], spread: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if min(codes.shape[1:]) < 4:
        return NotImplemented
    shape, total = tracks.slope.shape, tracks.slope.size
    fits, samples = np.empty((total, 4)), np.empty((total, SAMPLES, 2))
    columns = tuple(flat(np.asarray(column)) for column in tracks)
    arguments = flat(codes), codes.shape, columns, np.array(tolerances), spread, fits, samples
    run_bands(_follow_lines, total, *arguments, cost=8 * len(tolerances) * max(codes.shape[1:]))
    return fits.reshape(*shape, 4), samples.reshape(*shape, SAMPLES, 2)
