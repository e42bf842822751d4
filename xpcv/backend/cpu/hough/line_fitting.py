"""Kernels that follow candidate lines across an edge image."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.hough.accumulate import ANY, integer_table
from xpcv.backend.threads import run_bands

FRACTION_BITS, PIECE, SAMPLES = 24, 32, 8
STEPS = np.arange(PIECE, dtype=np.int32)
_ONE, _DEGREE = 2.0**FRACTION_BITS, 180 / math.pi


@helper
def fixed_point(steep: np.int64, intercept: float, slope: float) -> tuple[np.int64, ...]:
    """As `Traces.fixed_point`."""
    tilt = math.atan(slope) * _DEGREE
    degrees = np.int64(np.rint((180 - tilt if steep else 90 + tilt) + _DEGREE * 1e-9)) % 180
    return steep, np.int64(np.rint(intercept * _ONE)), np.int64(np.rint(slope * _ONE)), degrees


@helper
def _agrees(codes: Vector, ranges: tuple[int, ...]) -> Vector:
    """Bytes wrap around, so one subtraction tests a range."""
    past_low, past_wrapped = (
        simd.convert(codes - ranges[0], np.uint8),
        simd.convert(codes - ranges[2], np.uint8),
    )
    return (past_low <= ranges[1]) | (past_wrapped <= ranges[3]) | (codes == ANY)


@helper
def count_support(
    pixels: NDArray[np.uint8],
    place: tuple[int, ...],
    line: tuple[int, ...],
    begin: int,
    end: int,
    tolerance: int,
    spread: int,
    out: NDArray[np.int32],
) -> None:
    """For the pieces from step `begin` to `end`: how many pixels support a line, and the sum of their v - v0.

    They go to the two rows of `out`. v0 is the line's own v at the start of the piece, rounded down, which
    keeps the sums within int32. `place` is the image's first index, its height and its width.
    """
    (origin, height, width), (steep, intercept, slope, degrees) = place, line
    steps, across, second = height if steep else width, width if steep else height, out.shape[1]
    # The first code and the length of the degrees in range, and of those that wrap around.
    low, high = max(degrees - spread, 0), min(degrees + spread, 179)
    wrapped = degrees - spread + 180 if degrees < spread else 0 if degrees + spread > 179 else low
    last = 179 if degrees < spread else degrees + spread - 180 if degrees + spread > 179 else low
    ranges = low + 1, high - low, wrapped + 1, last - wrapped
    t, ones = simd.load(STEPS, 0, PIECE), simd.splat(np.int32(0x01010101), PIECE)
    ahead = 2 * PIECE + (slope * 2 * PIECE >> FRACTION_BITS) * width
    for first in range(begin, end, PIECE):
        center = intercept + slope * first
        v0, farthest = center >> FRACTION_BITS, center + slope * (PIECE - 1)
        top = max(-((tolerance - min(center, farthest)) >> FRACTION_BITS), 0)
        bottom = min((max(center, farthest) + tolerance) >> FRACTION_BITS, across - 1)
        drift = t * slope + (center - (v0 << FRACTION_BITS))
        least = simd.maximum(-((tolerance - drift) >> FRACTION_BITS), -v0)
        most = simd.minimum((drift + tolerance) >> FRACTION_BITS, across - 1 - v0)
        most = simd.where(t < steps - first, most, least - 1)
        number = offset = t - t
        if top <= bottom and steep:  # four codes across the line at each step, as a word
            for skipped in range(0, (2 * tolerance >> FRACTION_BITS) + 1, 4):
                base = simd.minimum(least + skipped, across - 4 - v0)
                simd.store(out, first, simd.minimum(t, steps - 1 - first) * width + base + v0)
                words = gather(pixels, origin + first * width, out, first, PIECE, np.int32)
                agreeing = simd.convert(_agrees(simd.reinterpret(words, np.uint8), ranges), np.uint8)
                # Keep the bytes in the band. A product then sums them, plainly or by place, in its top byte.
                before, after = least + skipped - base, simd.maximum(base + 3 - most, 0)
                wanted = ones << (simd.minimum(before, 3) << 3) & ones >> (simd.minimum(after, 3) << 3)
                hits = simd.where(before | after < 4, simd.reinterpret(agreeing, np.int32) & wanted, 0)
                own = hits * ones >> 24
                number += own
                offset += own * base + (hits * 0x00010203 >> 24)
        elif top <= bottom:  # each row that the line crosses, as one vector
            lowest, highest = simd.convert(least, np.int16), simd.convert(most, np.int16)
            count = total = lowest - lowest
            for v in range(top - v0, bottom - v0 + 1):
                at = origin + (v + v0) * width + first
                simd.prefetch(pixels, at + ahead)
                if at + PIECE <= len(pixels):
                    row = simd.load(pixels, at, PIECE)
                else:
                    for i in range(len(pixels) - at):
                        out[0, first + i] = pixels[at + i]
                    row = simd.convert(simd.load(out, first, PIECE), np.uint8)
                hit = _agrees(row, ranges) & (lowest <= v) & (highest >= v)
                count, total = simd.where(hit, count + 1, count), simd.where(hit, total + v, total)
            number, offset = simd.convert(count, np.int32), simd.convert(total, np.int32)
        simd.store(out, first, number)
        simd.store(out, second + first, offset)


@helper
def _moments(
    counts: NDArray[np.int32], steps: int, line: tuple[int, ...], pieces: NDArray[np.float64]
) -> tuple[float, ...]:
    """The weighted means of t, v, t² and t v. Each piece gets its filled steps and its sums of 1, t and v."""
    t, sums = simd.load(STEPS, 0, PIECE), (0.0, 0.0, 0.0, 0.0, 0.0)
    for first in range(0, steps, PIECE):
        number, offset = simd.load(counts, first, PIECE), simd.load(counts, counts.shape[1] + first, PIECE)
        filled, v0 = simd.count_bits(simd.bits(number > 0)), line[1] + line[2] * first >> FRACTION_BITS
        both = np.int64(simd.total(number * (t * 4096 + 1)))  # two sums in one
        n, own_t, own_v = both & 4095, both >> 12, simd.total(offset)
        sum_t, sum_v, weight = own_t + first * n, own_v + v0 * n, np.float64(filled * filled * filled)
        sum_tt = simd.total(number * (t * t)) + first * (own_t + sum_t)
        sum_tv = simd.total(offset * t) + first * own_v + v0 * sum_t
        at = np.uint64(first // PIECE)
        pieces[at, 0], pieces[at, 1], pieces[at, 2], pieces[at, 3] = filled, n, sum_t, sum_v
        sums = (
            sums[0] + weight * n,
            sums[1] + weight * sum_t,
            sums[2] + weight * sum_v,
            sums[3] + weight * sum_tt,
            sums[4] + weight * sum_tv,
        )
    whole = max(sums[0], 1.0)
    return sums[1] / whole, sums[2] / whole, sums[3] / whole, sums[4] / whole


@kernel
def _fit_each(
    codes: NDArray[np.uint8],
    shape: tuple[int, ...],
    votes: NDArray[np.int32],
    peaks: NDArray[np.int32],
    starts: NDArray[np.float64],
    beside: tuple[int, int],
    tolerances: NDArray[np.int64],
    spread: int,
    out: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    """A row of `out` has the fields of `Candidates`."""
    (images, height, width), bins = shape, len(votes) // (shape[0] * len(starts))
    room = max(height, width) + PIECE
    counts, pieces = np.empty((2, room & -PIECE), np.int32), np.empty((room // PIECE, 4))
    for item in range(start, stop):
        image, peak = item * images // len(peaks), max(peaks[item], 0)
        angle = peak // bins
        own, row = peak - angle * bins, (image * len(starts) + angle) * bins
        steep, slope = np.int64(starts[angle, 0] > 0), starts[angle, 3]
        intercept = -1e9 if peaks[item] < 0 else starts[angle, 1] + starts[angle, 2] * own
        steps, support, earlier, solid, squares = height if steep else width, 0.0, 0.0, 0.0, 0.0
        for fit in range(len(tolerances)):
            line = fixed_point(steep, intercept, slope)
            place = image * height * width, height, width
            count_support(codes, place, line, np.int64(0), steps, tolerances[fit], spread, counts)
            t, v, tt, tv = _moments(counts, steps, line, pieces)
            if tt - t * t > 0.1:
                slope = np.rint(min(max((tv - t * v) / (tt - t * t), -2.0), 2.0) * _ONE) / _ONE
                intercept = np.rint((v - slope * t) * _ONE) / _ONE
            earlier, support, running, solid, squares = support if fit else np.inf, 0.0, 0.0, 0.0, 0.0
            for piece in range((steps + PIECE - 1) // PIECE):
                filled = pieces[piece, 0]
                running = max(running + 2 * filled - PIECE, 0.0)
                support, squares, solid = support + filled, squares + filled * filled, max(solid, running)
        piece, running = -1, -1.0
        for sample in range(SAMPLES):
            while running < squares * ((sample + 0.5) / SAMPLES):
                piece += 1
                running = max(running, 0.0) + pieces[piece, 0] * pieces[piece, 0]
            for axis in range(2):
                out[item, 8 + 2 * sample + (axis ^ steep)] = pieces[piece, 2 + axis] / max(
                    pieces[piece, 1], 1
                )
        below = above = 0
        for i in range(beside[0], beside[1]):
            below, above = below + votes[row + max(own - i, 0)], above + votes[row + min(own + i, bins - 1)]
        tilt, flipped = math.atan(slope), steep and slope > 0
        rho = (-intercept if flipped else intercept) / math.sqrt(1 + slope * slope)
        theta = math.pi - tilt if flipped else 0.0 - tilt if steep else math.pi / 2 + tilt
        background = starts[angle, 4] * max(below, above)
        fields = np.float64(steep), intercept, slope, rho, theta, min(support, earlier), background, solid
        for i in range(8):
            out[item, i] = fields[i]


def fit_peaks(
    codes: NDArray[np.uint8],
    votes: NDArray[np.int32],
    peaks: NDArray[np.int32],
    starts: NDArray[np.float64],
    beside: tuple[int, int],
    tolerances: tuple[int, ...],
    spread: int,
) -> tuple[NDArray, ...]:
    if codes.shape[2] < 4:
        return NotImplemented
    out = np.empty((*peaks.shape, 8 + 2 * SAMPLES))
    arguments = flat(codes), codes.shape, flat(votes), flat(peaks), frozen(starts), beside
    options = integer_table(tolerances), spread, out.reshape(-1, out.shape[2])
    run_bands(_fit_each, peaks.size, *arguments, *options, cost=8 * len(tolerances) * max(codes.shape[1:]))
    steep, *fields = out[..., :8].transpose(2, 0, 1)
    return steep > 0, *fields, out[..., 8:].reshape(*peaks.shape, SAMPLES, 2)
