"""Locating and blending the pixels of a warp.

Pixels well inside the source are located and blended as float32 vectors, in blocks of eight; all others go
pixel by pixel in float64.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import helper, routine
from xpcv.backend.cpu.common.rows import NEAREST, border_index
from xpcv.backend.cpu.common.simd import Vector

CONSTANT = 4
EXACT, INSIDE, OUTSIDE = range(3)
STRIP = 2048  # pixels of a row taken at once
STEPS = np.arange(64, dtype=np.float32)

Number = TypeVar("Number", float, Vector)


@helper
def tap_weight(part: Number, tap: int, order: int) -> Number:
    """Of a scalar or a vector, for orders 1 and 3."""
    if order == 1:
        return part if tap else -part + 1
    t = -part + 1 if tap >= 2 else part
    if tap == 0 or tap == 3:
        return (-t * 0.5 + 1) * t * t - t * 0.5
    return t * t * (t * 1.5 - 2.5) + 1


@helper
def _note_block(
    x: Vector, y: Vector, shape: tuple[int, ...], order: int, places: NDArray, parts: NDArray, at: int
) -> int:
    """Record positions within int32, and say where they lie."""
    _, height, width, channels = shape
    left, top, margin = simd.floor(x), simd.floor(y), order >> 1
    simd.store(parts, at, x - left)
    simd.store(parts, STRIP + at, y - top)
    column = simd.convert(simd.convert(left, np.int32) - margin, np.uint32)
    row = simd.convert(simd.convert(top, np.int32) - margin, np.uint32)
    place = (row * width + column) * channels
    simd.store(places, at, place)
    # The last pixels are left out, so that reading 16 items never passes the image's end.
    last = max((height - order) * width * channels - 16, 0)
    if not simd.bits((column >= width - order) | (row >= height - order) | (place >= last)):
        return INSIDE
    return EXACT if simd.bits((column + (margin + 1) <= width) & (row + (margin + 1) <= height)) else OUTSIDE


@helper
def _note_given(
    xy: NDArray,
    first: int,
    shape: tuple[int, ...],
    order: int,
    places: NDArray,
    parts: NDArray,
    at: int,
    lanes: int,
) -> int:
    pairs = simd.load(xy, first + 2 * at, lanes)
    for line in range(lanes // 16):
        simd.prefetch(xy, first + 2 * at + 512 + 16 * line)
    if simd.bits(~(abs(pairs) < 2**22)):
        return EXACT
    return _note_block(simd.strided(pairs, 0, 2), simd.strided(pairs, 1, 2), shape, order, places, parts, at)


@routine
def locate_given(
    xy: NDArray,
    first: int,
    count: int,
    shape: tuple[int, ...],
    order: int,
    places: NDArray,
    parts: NDArray,
    kinds: NDArray,
) -> None:
    for run in range(0, count - 7, 32):
        if run + 32 <= count and _note_given(xy, first, shape, order, places, parts, run, 64) == INSIDE:
            simd.store(kinds, run >> 3, simd.splat(INSIDE, 4))
            continue
        for at in range(run, min(run + 32, count - 7), 8):
            kinds[at >> 3] = _note_given(xy, first, shape, order, places, parts, at, 16)


@helper
def bilinear(a: Vector, b: Vector, c: Vector, d: Vector, x: Vector, y: Vector) -> Vector:
    """Between the upper pair `a`, `b` and the lower pair `c`, `d`, in float32."""
    top, bottom = simd.convert(a, np.float32), simd.convert(c, np.float32)
    top += x * (simd.convert(b, np.float32) - top)
    bottom += x * (simd.convert(d, np.float32) - bottom)
    return top + y * (bottom - top)


@helper
def fits_vectors(shape: tuple[int, ...]) -> bool:
    _, height, width, channels = shape
    return 4 < min(height, width) <= max(height, width) < 2**22 and height * width * channels < 2**31


@helper
def blend_bytes(
    source: NDArray, base: int, span: int, channels: int, places: NDArray, parts: NDArray, at: int
) -> Vector:
    """Eight pixels of up to four bytes each, as words. One load holds a pixel and its right neighbour."""
    x, y = simd.load(parts, at, 8), simd.load(parts, STRIP + at, 8)
    upper = gather(source, base, places, at, 8, np.uint64)
    lower = gather(source, base + span, places, at, 8, np.uint64)
    a, b = simd.convert(upper, np.int32), simd.convert(upper >> 8 * channels, np.int32)
    c, d = simd.convert(lower, np.int32), simd.convert(lower >> 8 * channels, np.int32)
    words = simd.splat(np.int32(0), 8)
    for shift in range(0, 8 * channels, 8):
        value = bilinear(a >> shift & 255, b >> shift & 255, c >> shift & 255, d >> shift & 255, x, y)
        # Adding 2**23 rounds a float, and leaves the whole number in its lowest bits.
        words |= (simd.reinterpret(value + 2.0**23, np.int32) & 255) << shift
    return words


@helper
def blend_pairs(source: NDArray, base: int, span: int, places: NDArray, parts: NDArray, at: int) -> Vector:
    """Eight grey pixels of one or two bytes. One load holds a pixel and its right neighbour."""
    x, y = simd.load(parts, at, 8), simd.load(parts, STRIP + at, 8)
    upper = gather(source, base, places, at, 8, np.int32)
    lower = gather(source, base + span, places, at, 8, np.int32)
    bits = 8 * source.itemsize
    low = (1 << bits) - 1
    return bilinear(upper & low, upper >> bits & low, lower & low, lower >> bits & low, x, y)


@helper
def blend_gray(source: NDArray, base: int, span: int, places: NDArray, parts: NDArray, at: int) -> Vector:
    x, y = simd.load(parts, at, 8), simd.load(parts, STRIP + at, 8)
    upper = simd.reinterpret(gather(source, base, places, at, 8, np.uint64), np.float32)
    lower = simd.reinterpret(gather(source, base + span, places, at, 8, np.uint64), np.float32)
    a, c = simd.strided(upper, 0, 2), simd.strided(lower, 0, 2)
    return bilinear(a, simd.strided(upper, 1, 2), c, simd.strided(lower, 1, 2), x, y)


@helper
def has_value(x: float, y: float, shape: tuple[int, ...], border: int, limits: tuple[float, ...]) -> bool:
    snap, far = limits[0], limits[1]
    if border == CONSTANT:
        return 0 <= x + (0.5 + snap) < shape[2] and 0 <= y + (0.5 + snap) < shape[1]
    return abs(x) < far and abs(y) < far


@helper
def sample_pixel(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    x: float,
    y: float,
    order: int,
    border: int,
    limits: tuple[float, ...],
    top: float,
    out: NDArray,
    to: int,
) -> bool:
    """Write one pixel, or return False where it takes the fill."""
    _, height, width, channels = shape
    if not has_value(x, y, shape, border, limits):
        return False
    snap, border = limits[0], NEAREST if border == CONSTANT else border
    lead = snap if order else 0.5 + snap
    left, upper = np.floor(x + lead), np.floor(y + lead)
    if order <= 1 and 0 <= left < width - 1 and 0 <= upper < height - 1:
        at, span = base + (int(upper) * width + int(left)) * channels, width * channels
        x, y = (x - left) * order, (y - upper) * order
        for i in range(at, at + channels):
            a, b = np.float64(source[np.uint64(i)]), np.float64(source[np.uint64(i + span)])
            if x >= snap:
                a = (1 - x) * a + x * source[np.uint64(i + channels)]
                b = (1 - x) * b + x * source[np.uint64(i + span + channels)]
            a = (1 - y) * a + y * b if y >= snap else a
            out[np.uint64(to + i - at)] = np.rint(a) if top else a
        return True
    x, y = x - left if x - left >= snap else 0.0, y - upper if y - upper >= snap else 0.0
    for channel in range(channels):
        total = 0.0
        for down in range(order + 1):
            row = border_index(int(upper) + down - (order >> 1), height, border) * width
            for right in range(order + 1):
                column = border_index(int(left) + right - (order >> 1), width, border)
                weight = tap_weight(x, right, order) * tap_weight(y, down, order) if order else 1.0
                if weight != 0:
                    total += weight * source[base + (row + column) * channels + channel]
        out[to + channel] = np.rint(min(max(total, 0.0), top)) if top else total
    return True
