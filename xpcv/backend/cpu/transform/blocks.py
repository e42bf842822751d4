"""Locating and blending the pixels of a warp.

A row is taken in blocks of eight pixels. Blocks well inside the source are located and blended as float32
vectors; all others go pixel by pixel in float64.
"""

import math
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
RUN = 64  # pixels located in float32 from one float64 anchor
RUN_BLOCKS = RUN // 8
STRIP = 2048  # pixels of a row taken at once
STEPS = np.arange(RUN, dtype=np.float32)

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
def note_block(
    x: Vector,
    y: Vector,
    origin: tuple[int, ...],
    shape: tuple[int, ...],
    order: int,
    places: NDArray,
    parts: NDArray,
    at: int,
) -> int:
    """Record positions, given as offsets within int32 from a whole pixel, and say where they lie."""
    _, height, width, channels = shape
    left, top, margin = simd.floor(x), simd.floor(y), order >> 1
    simd.store(parts, at, x - left)
    simd.store(parts, STRIP + at, y - top)
    column = simd.convert(simd.convert(left, np.int32) + (origin[0] - margin), np.uint32)
    row = simd.convert(simd.convert(top, np.int32) + (origin[1] - margin), np.uint32)
    place = (row * width + column) * channels
    simd.store(places, at, place)
    # The last pixels are left out, so that reading 16 items never passes the image's end.
    last = max((height - order) * width * channels - 16, 0)
    if not simd.bits((column >= width - order) | (row >= height - order) | (place >= last)):
        return INSIDE
    return EXACT if simd.bits((column + (margin + 1) <= width) & (row + (margin + 1) <= height)) else OUTSIDE


@helper
def kind_of_run(x0: float, y0: float, x1: float, y1: float, shape: tuple[int, ...], margin: int) -> int:
    """INSIDE or OUTSIDE if the line between two positions keeps a `margin` from the border, or else EXACT."""
    (left, right), (top, bottom) = (min(x0, x1), max(x0, x1)), (min(y0, y1), max(y0, y1))
    if min(left, top) >= margin and right < shape[2] - 1 - margin and bottom < shape[1] - 1 - margin:
        return INSIDE
    return (
        OUTSIDE
        if min(right, bottom) < -margin or left > shape[2] + margin or top > shape[1] + margin
        else EXACT
    )


@helper
def stretch_inside(
    x: float, y: float, dx: float, dy: float, count: int, shape: tuple[int, ...], margin: float
) -> tuple[int, int]:
    """The steps, of 0..count, at which (x, y) + step (dx, dy) keeps a `margin` from the border."""
    enter, leave = 0.0, float(count)
    for start, step, side in ((x, dx, shape[2]), (y, dy, shape[1])):
        step = step if abs(step) > 1e-12 else 1e-12
        a, b = (margin - start) / step, (side - 1 - margin - start) / step
        enter, leave = max(enter, a if step > 0 else b), min(leave, b if step > 0 else a)
    return (math.ceil(enter), math.floor(leave)) if enter <= leave else (0, 0)


@helper
def _note_affine(
    u: float,
    v: float,
    du: float,
    dv: float,
    shape: tuple[int, ...],
    order: int,
    places: NDArray,
    parts: NDArray,
    at: int,
) -> None:
    """`note_block` for 32 pixels from (u, v) on, which lie inside."""
    origin, steps = (int(u), int(v)), simd.load(STEPS, 0, 32)
    note_block(
        steps * du + (u - origin[0]), steps * dv + (v - origin[1]), origin, shape, order, places, parts, at
    )


@routine
def locate_projected(
    m: NDArray,
    y: int,
    first: int,
    count: int,
    shape: tuple[int, ...],
    order: int,
    max_step: int,
    places: NDArray,
    parts: NDArray,
    kinds: NDArray,
) -> None:
    """Longer steps than `max_step` are left to float64, since float32 would place them less well."""
    enter = leave = 0
    if m[6] == 0:  # without perspective, one test finds all of the row that is inside
        scale = 1 / (m[7] * y + m[8])
        u, v = (m[0] * first + m[1] * y + m[2]) * scale, (m[3] * first + m[4] * y + m[5]) * scale
        du, dv = m[0] * scale, m[3] * scale
        if abs(du) + abs(dv) < max_step and abs(u) + abs(v) < 2**22:
            enter, leave = stretch_inside(u, v, du, dv, count, shape, 3.0)
        enter, leave = (enter + RUN - 1) & -RUN, leave & -RUN
        for at in range(enter, leave, 32):
            simd.store(kinds, at >> 3, simd.splat(INSIDE, 4))
            _note_affine(u + at * du, v + at * dv, du, dv, shape, order, places, parts, at)
    for run in range(0, count, RUN):
        if enter <= run < leave:
            continue
        middle = first + run + RUN // 2
        scale = 1 / (m[6] * middle + m[7] * y + m[8])
        u, v = (m[0] * middle + m[1] * y + m[2]) * scale, (m[3] * middle + m[4] * y + m[5]) * scale
        du, dv, dw = (m[0] - u * m[6]) * scale, (m[3] - v * m[6]) * scale, m[6] * scale
        if not (abs(u) + abs(v) < 2**22 and abs(dw) * RUN < 1 and abs(du) + abs(dv) < max_step):
            for at in range(run, run + RUN, 8):
                kinds[at >> 3] = EXACT
            continue
        origin = math.floor(u), math.floor(v)
        # A run lies between its ends, so most need no test of each pixel.
        before, after = -RUN / 2 / (1 - RUN / 2 * dw), RUN / 2 / (1 + RUN / 2 * dw)
        kind = kind_of_run(u + before * du, v + before * dv, u + after * du, v + after * dv, shape, 3)
        if kind == EXACT:
            for at in range(run, run + RUN, 8):
                steps = simd.load(STEPS, at - run, 8) - RUN // 2
                steps /= steps * dw + 1
                x, down = steps * du + (u - origin[0]), steps * dv + (v - origin[1])
                kinds[np.uint64(at >> 3)] = note_block(x, down, origin, shape, order, places, parts, at)
            continue
        simd.store(kinds, run >> 3, simd.splat(kind, RUN_BLOCKS))
        for at in range(run, run + RUN if kind == INSIDE else 0, 32):
            along = simd.load(STEPS, at - run, 32) - RUN // 2
            along /= along * dw + 1
            note_block(
                along * du + (u - origin[0]),
                along * dv + (v - origin[1]),
                origin,
                shape,
                order,
                places,
                parts,
                at,
            )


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
    return note_block(
        simd.strided(pairs, 0, 2), simd.strided(pairs, 1, 2), (0, 0), shape, order, places, parts, at
    )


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
