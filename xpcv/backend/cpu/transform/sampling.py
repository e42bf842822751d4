"""Kernels for warps.

A warp takes a row in blocks of eight pixels. Blocks well inside the source are located and blended as
float32 vectors; all others go pixel by pixel in float64.
"""

import math
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.borders import BORDERS
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import drop_every_fourth, gather
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import NEAREST, border_index
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.dtypes import PIXEL_TYPES
from xpcv.backend.threads import run_bands

_CONSTANT = 4
_EXACT, _INSIDE, _OUTSIDE = range(3)
_RUN = 64  # pixels located in float32 from one float64 anchor
_STRIP = 2048  # pixels of a row taken at once
_AHEAD = 3  # rows of the source asked for before they are needed
_STEPS = np.arange(8, dtype=np.float32)

Number = TypeVar("Number", float, Vector)


@helper
def _weight(part: Number, tap: int, order: int) -> Number:
    """Of a scalar or a vector, for orders 1 and 3."""
    if order == 1:
        return part if tap else -part + 1
    t = -part + 1 if tap >= 2 else part
    if tap == 0 or tap == 3:
        return (-t * 0.5 + 1) * t * t - t * 0.5
    return t * t * (t * 1.5 - 2.5) + 1


@helper
def _note_block(
    x: Vector,
    y: Vector,
    origin: tuple[int, ...],
    shape: tuple[int, ...],
    order: int,
    places: NDArray,
    parts: NDArray,
    at: int,
) -> int:
    """Record eight positions, given as offsets within int32 from a whole pixel, and say where they lie."""
    _, height, width, channels = shape
    left, top, margin = simd.floor(x), simd.floor(y), order >> 1
    simd.store(parts, at, x - left)
    simd.store(parts, _STRIP + at, y - top)
    column = simd.convert(simd.convert(left, np.int32) + (origin[0] - margin), np.uint32)
    row = simd.convert(simd.convert(top, np.int32) + (origin[1] - margin), np.uint32)
    simd.store(places, at, (row * width + column) * channels)
    # The last row is left out, so that reading a whole word never passes the image's end.
    if simd.bits((column < width - order) & (row < height - order - 1)) == 255:
        return _INSIDE
    return _EXACT if simd.bits((column + 3 < width + 4) & (row + 3 < height + 4)) else _OUTSIDE


@kernel
def _locate_nearest(
    m: NDArray,
    xy: NDArray,
    given: int,
    y: int,
    first: int,
    count: int,
    shape: tuple[int, ...],
    snap: float,
    places: NDArray,
    kinds: NDArray,
) -> None:
    """In float64, since a rounding error would pick another pixel."""
    _, height, width, channels = shape
    for at in range(0, count - 7, 8):
        if len(xy):
            pairs = simd.convert(simd.load(xy, given + 2 * at, 16), np.float64)
            u, v = simd.strided(pairs, 0, 2), simd.strided(pairs, 1, 2)
        else:
            x = simd.convert(simd.load(_STEPS, 0, 8), np.float64) + (first + at)
            scale = 1 / (x * m[6] + (m[7] * y + m[8]))
            u, v = (x * m[0] + (m[1] * y + m[2])) * scale, (x * m[3] + (m[4] * y + m[5])) * scale
        u, v = simd.floor(u + (0.5 + snap)), simd.floor(v + (0.5 + snap))
        inside = simd.bits((u >= 0) & (u < width) & (v >= 0) & (v < height))
        kinds[at >> 3] = _INSIDE if inside == 255 else _EXACT if inside else _OUTSIDE
        if inside == 255:
            simd.store(places, at, (v * width + u) * channels)


@kernel
def _locate_projected(
    m: NDArray,
    y: int,
    first: int,
    count: int,
    shape: tuple[int, ...],
    order: int,
    places: NDArray,
    parts: NDArray,
    kinds: NDArray,
) -> None:
    for run in range(0, count, _RUN):
        middle = first + run + _RUN // 2
        scale = 1 / (m[6] * middle + m[7] * y + m[8])
        u, v = (m[0] * middle + m[1] * y + m[2]) * scale, (m[3] * middle + m[4] * y + m[5]) * scale
        du, dv, dw = (m[0] - u * m[6]) * scale, (m[3] - v * m[6]) * scale, m[6] * scale
        if not (abs(u) + abs(v) < 2**22 and abs(dw) * _RUN < 1 and abs(du) + abs(dv) < 16):
            for at in range(run, run + _RUN, 8):
                kinds[at >> 3] = _EXACT
            continue
        origin, steps = (math.floor(u), math.floor(v)), simd.load(_STEPS, 0, 8) - _RUN // 2
        for at in range(run, run + _RUN, 8):
            along, steps = steps / (steps * dw + 1), steps + 8
            x, down = along * du + (u - origin[0]), along * dv + (v - origin[1])
            kinds[np.uint64(at >> 3)] = _note_block(x, down, origin, shape, order, places, parts, at)


@kernel
def _locate_given(
    xy: NDArray,
    first: int,
    count: int,
    shape: tuple[int, ...],
    order: int,
    places: NDArray,
    parts: NDArray,
    kinds: NDArray,
) -> None:
    for at in range(0, count - 7, 8):
        pairs, kinds[at >> 3] = simd.load(xy, first + 2 * at, 16), _EXACT
        if simd.bits(abs(pairs) < 2**22) == 2**16 - 1:
            x, y = simd.strided(pairs, 0, 2), simd.strided(pairs, 1, 2)
            kinds[at >> 3] = _note_block(x, y, (0, 0), shape, order, places, parts, at)


@helper
def _bilinear(a: Vector, b: Vector, c: Vector, d: Vector, x: Vector, y: Vector) -> Vector:
    """Between the upper pair `a`, `b` and the lower pair `c`, `d`, in float32."""
    top, bottom = simd.convert(a, np.float32), simd.convert(c, np.float32)
    top += x * (simd.convert(b, np.float32) - top)
    bottom += x * (simd.convert(d, np.float32) - bottom)
    return top + y * (bottom - top)


@helper
def _fits_vectors(shape: tuple[int, ...]) -> bool:
    _, height, width, channels = shape
    return 4 < min(height, width) <= max(height, width) < 2**22 and height * width * channels < 2**31


@helper
def _blend_bytes(
    source: NDArray, base: int, span: int, channels: int, places: NDArray, parts: NDArray, at: int
) -> Vector:
    """Eight pixels of up to four bytes each, as words. One load holds a pixel and its right neighbour."""
    x, y = simd.load(parts, at, 8), simd.load(parts, _STRIP + at, 8)
    upper = gather(source, base, places, at, 8, np.uint64)
    lower = gather(source, base + span, places, at, 8, np.uint64)
    a, b = simd.convert(upper, np.int32), simd.convert(upper >> 8 * channels, np.int32)
    c, d = simd.convert(lower, np.int32), simd.convert(lower >> 8 * channels, np.int32)
    words = simd.splat(np.int32(0), 8)
    for shift in range(0, 8 * channels, 8):
        value = _bilinear(a >> shift & 255, b >> shift & 255, c >> shift & 255, d >> shift & 255, x, y)
        # Adding 2**23 rounds a float, and leaves the whole number in its lowest bits.
        words |= (simd.reinterpret(value + 2.0**23, np.int32) & 255) << shift
    return words


@helper
def _blend_gray(source: NDArray, base: int, span: int, places: NDArray, parts: NDArray, at: int) -> Vector:
    x, y = simd.load(parts, at, 8), simd.load(parts, _STRIP + at, 8)
    upper = simd.reinterpret(gather(source, base, places, at, 8, np.uint64), np.float32)
    lower = simd.reinterpret(gather(source, base + span, places, at, 8, np.uint64), np.float32)
    a, c = simd.strided(upper, 0, 2), simd.strided(lower, 0, 2)
    return _bilinear(a, simd.strided(upper, 1, 2), c, simd.strided(lower, 1, 2), x, y)


@kernel
def _blend_blocks(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    order: int,
    top: float,
    places: NDArray,
    parts: NDArray,
    first: int,
    last: int,
    out: NDArray,
    to: int,
) -> int:
    """Write a strip's pixels first..last, and return where it stopped: early, at a block that meets NaN,
    which must not spread through a weight of zero."""
    channels, span = shape[3], shape[2] * shape[3]
    if order == 0:
        for channel in range(channels):
            for at in range(first, last):
                out[np.uint64(to + at * channels + channel)] = source[
                    np.uint64(base + places[np.uint64(at)] + channel)
                ]
    elif order == 1 and source.itemsize == 1 and channels == 3:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            words = _blend_bytes(source, base, span, 3, places, parts, at)
            simd.store(out, to + 3 * at, drop_every_fourth(simd.reinterpret(words, np.uint8)))
    elif order == 1 and source.itemsize == 1 and channels == 1:
        for at in range(first, last, 8):
            simd.store(out, to + at, _blend_bytes(source, base, span, 1, places, parts, at))
    elif order == 1 and source.itemsize == 4 and channels == 1:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            value = _blend_gray(source, base, span, places, parts, at)
            if simd.bits(value != value):
                return at
            simd.store(out, to + at, value)
    else:
        for at in range(first, last, 8):
            x, y = simd.load(parts, at, 8), simd.load(parts, _STRIP + at, 8)
            for channel in range(channels):
                value = simd.splat(np.float32(0), 8)
                for down in range(order + 1):
                    along, corner = simd.splat(np.float32(0), 8), base + down * span + channel
                    for right in range(order + 1):
                        tap = gather(source, corner + right * channels, places, at, 8, source.dtype)
                        along += simd.convert(tap, np.float32) * _weight(x, right, order)
                    value += along * _weight(y, down, order)
                if simd.bits(value != value):
                    return at
                if top:
                    value = simd.rint(simd.minimum(simd.maximum(value, 0), top))
                for lane in range(8):
                    out[np.uint64(to + (at + lane) * channels + channel)] = value[lane]
    return last


@helper
def _has_value(x: float, y: float, shape: tuple[int, ...], border: int, limits: tuple[float, ...]) -> bool:
    snap, far = limits[0], limits[1]
    if border == _CONSTANT:
        return 0 <= x + (0.5 + snap) < shape[2] and 0 <= y + (0.5 + snap) < shape[1]
    return abs(x) < far and abs(y) < far


@helper
def _sample_pixel(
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
    if not _has_value(x, y, shape, border, limits):
        return False
    snap, border = limits[0], NEAREST if border == _CONSTANT else border
    lead = snap if order else 0.5 + snap
    left, upper = np.floor(x + lead), np.floor(y + lead)
    x, y = x - left if x - left >= snap else 0.0, y - upper if y - upper >= snap else 0.0
    for channel in range(channels):
        total = 0.0
        for down in range(order + 1):
            row = border_index(int(upper) + down - (order >> 1), height, border) * width
            for right in range(order + 1):
                column = border_index(int(left) + right - (order >> 1), width, border)
                weight = _weight(x, right, order) * _weight(y, down, order) if order else 1.0
                if weight != 0:
                    total += weight * source[base + (row + column) * channels + channel]
        out[to + channel] = np.rint(min(max(total, 0.0), top)) if top else total
    return True


@kernel
def _sample_rows(
    source: NDArray,
    shape: tuple[int, ...],
    matrices: NDArray,
    xy: NDArray,
    size: tuple[int, ...],
    order: int,
    border: int,
    fill: NDArray,
    limits: tuple[float, ...],
    top: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Positions come from the flat `xy`, or from `matrices` if that is empty."""
    _, height, width, channels = shape
    rows, columns = size
    places, parts = np.empty(_STRIP, np.int32), np.empty(2 * _STRIP, np.float32)
    kinds = np.zeros(_STRIP // 8 + 1, np.int64)
    vectors = (order == 0 or source.itemsize < 8) and _fits_vectors(shape)
    for row in range(start, stop):
        image, y = row // rows, row % rows
        base, m = image * height * width * channels, matrices[image % len(matrices)]
        for first in range(0, columns, _STRIP):
            at = int(np.int64(0))  # a literal would compile the callees twice
            count = min(_STRIP, columns - first)
            given, to = 2 * (row * columns + first) % max(len(xy), 1), (row * columns + first) * channels
            if vectors and order == 0:
                _locate_nearest(m, xy, given, y, first, count, shape, limits[0], places, kinds)
            elif vectors and len(xy):
                _locate_given(xy, given, count, shape, order, places, parts, kinds)
            elif vectors:
                _locate_projected(m, y, first, count, shape, order, places, parts, kinds)
            kinds[count >> 3] = _EXACT
            while at < count:
                kind, end = kinds[at >> 3], at
                while kind != _EXACT and kinds[np.uint64(end >> 3)] == kind:
                    end += 8
                if kind == _INSIDE:
                    at = _blend_blocks(source, base, shape, order, top, places, parts, at, end, out, to)
                while kind == _OUTSIDE and border == _CONSTANT and at < end:
                    for i in range(0, 8 * channels, 8):
                        simd.store(out, to + at * channels + i, simd.load(fill, 8 * image * channels + i, 8))
                    at += 8
                if kind != _EXACT and at == end:
                    continue
                end = end if kind == _OUTSIDE else min(at + 8, count)
                for i in range(at, end):
                    if len(xy):
                        u, v = np.float64(xy[given + 2 * i]), np.float64(xy[given + 2 * i + 1])
                    else:
                        w = m[6] * (first + i) + (m[7] * y + m[8])
                        u = (m[0] * (first + i) + (m[1] * y + m[2])) / w
                        v = (m[3] * (first + i) + (m[4] * y + m[5])) / w
                    if not _sample_pixel(
                        source, base, shape, u, v, order, border, limits, top, out, to + i * channels
                    ):
                        for channel in range(channels):
                            out[to + i * channels + channel] = fill[8 * image * channels + channel]
                at = end


@helper
def _max_step(m: NDArray, left: int, right: int, top: int, bottom: int) -> float:
    """A bound on how many source pixels one pixel of a rectangle spans, from its corners."""
    stretch, min_w, max_w = 0.0, np.inf, -np.inf
    for x, y in ((left, top), (right, top), (left, bottom), (right, bottom)):
        u, v, w = m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5], m[6] * x + m[7] * y + m[8]
        min_w, max_w = min(min_w, w), max(max_w, w)
        for axis in range(2):
            du, dv = m[axis] * w - u * m[6 + axis], m[3 + axis] * w - v * m[6 + axis]
            stretch = max(stretch, du * du + dv * dv)
    return math.sqrt(stretch) / max(min_w, -max_w, 0.0) ** 2


@kernel
def _may_shrink(matrices: NDArray, size: tuple[int, ...], lead: float) -> bool:
    step = 0.0
    for image in range(len(matrices)):
        step = max(step, _max_step(matrices[image], 0, size[1], 0, size[0]))
    return step + lead >= 2


@helper
def _add_bilinear(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    places: NDArray,
    parts: NDArray,
    weight: int,
    sums: NDArray,
) -> None:
    """Add the eight samples that `_note_block` recorded to each channel's eight `sums`."""
    channels, span = shape[3], shape[2] * shape[3]
    x, y = simd.load(parts, 0, 8), simd.load(parts, _STRIP, 8)
    if source.itemsize == 1 and channels <= 4:
        upper, lower = (
            gather(source, base, places, 0, 8, np.uint64),
            gather(source, base + span, places, 0, 8, np.uint64),
        )
        a, b = simd.convert(upper, np.int32), simd.convert(upper >> 8 * channels, np.int32)
        c, d = simd.convert(lower, np.int32), simd.convert(lower >> 8 * channels, np.int32)
        for shift in range(0, 8 * channels, 8):
            value = _bilinear(a >> shift & 255, b >> shift & 255, c >> shift & 255, d >> shift & 255, x, y)
            simd.store(sums, shift, simd.load(sums, shift, 8) + value * weight)
    elif source.itemsize == 4 and channels == 1:
        simd.store(
            sums, 0, simd.load(sums, 0, 8) + _blend_gray(source, base, span, places, parts, 0) * weight
        )
    else:
        for channel in range(channels):
            at = base + channel
            value = _bilinear(
                gather(source, at, places, 0, 8, source.dtype),
                gather(source, at + channels, places, 0, 8, source.dtype),
                gather(source, at + span, places, 0, 8, source.dtype),
                gather(source, at + span + channels, places, 0, 8, source.dtype),
                x,
                y,
            )
            simd.store(sums, 8 * channel, simd.load(sums, 8 * channel, 8) + value * weight)


@helper
def _project(m: NDArray, x: Number, y: int) -> tuple[Number, ...]:
    """Where a matrix takes pixels, and the derivatives of that along x and along y."""
    scale = (x * 0 + 1) / (x * m[6] + (m[7] * y + m[8]))
    u, v = (x * m[0] + (m[1] * y + m[2])) * scale, (x * m[3] + (m[4] * y + m[5])) * scale
    return (
        u,
        v,
        (-u * m[6] + m[0]) * scale,
        (-v * m[6] + m[3]) * scale,
        (-u * m[7] + m[1]) * scale,
        (-v * m[7] + m[4]) * scale,
    )


@kernel
def _average_block(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    m: NDArray,
    x: int,
    y: int,
    limits: tuple[float, ...],
    places: NDArray,
    parts: NDArray,
    sums: NDArray,
) -> bool:
    """Eight pixels' means, into `sums`, if their tents are alike, inside the source and free of NaN."""
    lead, max_inside = limits[3], limits[4]
    u, v, u_x, v_x, u_y, v_y = _project(m, simd.convert(simd.load(_STEPS, 0, 8), np.float64) + x, y)
    wide = simd.maximum(simd.floor(simd.sqrt(u_x * u_x + v_x * v_x) + lead), 1)
    tall = simd.maximum(simd.floor(simd.sqrt(u_y * u_y + v_y * v_y) + lead), 1)
    alike = (wide == wide[0]) & (tall == tall[0]) & (wide <= max_inside) & (tall <= max_inside)
    if simd.bits(alike & (abs(u) + abs(v) < 2**22)) != 255 or wide[0] * tall[0] == 1:
        return False
    across, down, origin = int(wide[0]), int(tall[0]), (math.floor(u[4]), math.floor(v[4]))
    step_u, step_v = simd.convert(u_x / wide, np.float32), simd.convert(v_x / wide, np.float32)
    for channel in range(shape[3]):
        simd.store(sums, 8 * channel, simd.splat(np.float32(0), 8))
    for j in range(1 - down, down):
        row_u = simd.convert(u_y * (j / down) + (u - origin[0]), np.float32)
        row_v = simd.convert(v_y * (j / down) + (v - origin[1]), np.float32)
        for i in range(1 - across, across):
            if (
                _note_block(row_u + step_u * i, row_v + step_v * i, origin, shape, 1, places, parts, 0)
                != _INSIDE
            ):
                return False
            _add_bilinear(source, base, shape, places, parts, (across - abs(i)) * (down - abs(j)), sums)
    for channel in range(shape[3]):
        means = simd.load(sums, 8 * channel, 8) / (across * down) ** 2
        if simd.bits(means != means):  # NaN must not pass a weight of zero
            return False
        simd.store(sums, 8 * channel, means)
    return True


@helper
def _average_pixel(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    m: NDArray,
    x: int,
    y: int,
    border: int,
    limits: tuple[float, ...],
    sample: NDArray,
    totals: NDArray,
) -> bool:
    """Any pixel's mean, in float64, into `totals`. False if it is a single sample, or the fill."""
    lead, max_inside, max_outside = limits[3], limits[4], limits[5]
    u, v, u_x, v_x, u_y, v_y = _project(m, float(x), y)
    if not _has_value(u, v, shape, border, limits):
        return False
    cap = max_inside if _has_value(u, v, shape, _CONSTANT, limits) else max_outside
    across = int(min(max(math.sqrt(u_x * u_x + v_x * v_x) + lead, 1.0), cap))
    down = int(min(max(math.sqrt(u_y * u_y + v_y * v_y) + lead, 1.0), cap))
    if across * down == 1:
        return False
    weights = 0
    for channel in range(shape[3]):
        totals[channel] = 0
    for j in range(1 - down, down):
        for i in range(1 - across, across):
            at_u, at_v = u + i / across * u_x + j / down * u_y, v + i / across * v_x + j / down * v_y
            if _sample_pixel(source, base, shape, at_u, at_v, 1, border, limits, 0.0, sample, 0):
                weight = (across - abs(i)) * (down - abs(j))
                weights += weight
                for channel in range(shape[3]):
                    totals[channel] += weight * sample[channel]
    for channel in range(shape[3]):
        totals[channel] /= weights
    return True


@kernel
def _average_rows(
    source: NDArray,
    shape: tuple[int, ...],
    matrices: NDArray,
    size: tuple[int, ...],
    border: int,
    limits: tuple[float, ...],
    top: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Overwrite the pixels that span several of the source's with their means under a tent."""
    _, height, width, channels = shape
    places, parts = np.empty(8, np.int32), np.empty(_STRIP + 8, np.float32)
    sums, totals, sample = np.empty(8 * channels, np.float32), np.empty(channels), np.empty(channels)
    vectors = source.itemsize < 8 and _fits_vectors(shape)
    for row in range(start, stop):
        image, y = row // size[0], row % size[0]
        base, m = image * height * width * channels, matrices[image % len(matrices)]
        for first in range(0, size[1], 8):
            if _max_step(m, first, first + 8, y, y) + limits[3] < 2:
                continue
            done = vectors and _average_block(source, base, shape, m, first, y, limits, places, parts, sums)
            for x in range(first, min(first + 8, size[1])):
                if done or _average_pixel(source, base, shape, m, x, y, border, limits, sample, totals):
                    for channel in range(channels):
                        mean = sums[8 * channel + x - first] if done else totals[channel]
                        out[(row * size[1] + x) * channels + channel] = np.rint(mean) if top else mean


def _sample(
    stack: NDArray,
    matrices: NDArray,
    xy: NDArray,
    size: tuple[int, ...],
    order: int,
    border: str,
    fill: NDArray,
    limits: tuple[float, ...],
) -> NDArray:
    out = np.empty((len(stack), *size, stack.shape[3]), stack.dtype)
    source, backward, size = (flat(stack), stack.shape), frozen(matrices.reshape(-1, 9)), tuple(size)
    code, limits, rows = BORDERS.index(border), tuple(map(float, limits)), len(out) * size[0]
    fills = flat(fill[:, None].repeat(8 * len(stack) // len(fill), 1))
    top = 0.0 if stack.dtype.kind == "f" else 256.0**stack.itemsize - 1
    cost = out[0, 0].size * (order + 1) ** 2
    run_bands(
        _sample_rows,
        rows,
        *source,
        backward,
        flat(xy),
        size,
        order,
        code,
        fills,
        limits,
        top,
        out.reshape(-1),
        cost=cost,
    )
    if order and not xy.size and _may_shrink(backward, size, limits[3]):
        run_bands(
            _average_rows, rows, *source, backward, size, code, limits, top, out.reshape(-1), cost=8 * cost
        )
    return out


def sample_positions(
    stack: NDArray, xy: NDArray, order: int, border: str, fill: NDArray, limits: tuple[float, ...]
) -> NDArray:
    if stack.dtype not in PIXEL_TYPES:
        return NotImplemented
    return _sample(stack, np.zeros(9), xy, xy.shape[1:3], order, border, fill, limits)


def sample_projected(
    stack: NDArray,
    matrices: NDArray,
    inverted: bool,
    shape: tuple[int, int],
    order: int,
    border: str,
    fill: NDArray,
    limits: tuple[float, ...],
) -> NDArray:
    if stack.dtype not in PIXEL_TYPES or not inverted:
        return NotImplemented
    return _sample(stack, matrices, np.empty(0, np.float32), shape, order, border, fill, limits)
