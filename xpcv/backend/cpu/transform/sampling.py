"""Kernels for warps."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.borders import BORDERS
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import drop_every_fourth, gather
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import copy_row
from xpcv.backend.cpu.transform.averaging import average_affine, average_projected
from xpcv.backend.cpu.transform.blocks import (
    CONSTANT,
    EXACT,
    INSIDE,
    OUTSIDE,
    RUN,
    RUN_BLOCKS,
    STEPS,
    STRIP,
    blend_bytes,
    blend_gray,
    blend_pairs,
    fits_vectors,
    kind_of_run,
    locate_given,
    locate_projected,
    sample_pixel,
    stretch_inside,
    tap_weight,
)
from xpcv.backend.dtypes import PIXEL_TYPES
from xpcv.backend.threads import run_bands

_AHEAD = 3  # rows of the source asked for before they are needed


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
    wx, w0 = m[6], m[7] * y + m[8]
    fixed = 1.0 if wx != 0 else 1 / w0  # a division for each pixel only where there is perspective
    ux, u0, vx, v0 = m[0] * fixed, (m[1] * y + m[2]) * fixed, m[3] * fixed, (m[4] * y + m[5]) * fixed
    at = enter = leave = 0
    left, top = first * ux + u0 + (0.5 + snap), first * vx + v0 + (0.5 + snap)
    affine = not len(xy) and wx == 0
    if affine:
        enter, leave = stretch_inside(left, top, ux, vx, count, shape, 0.5)
    while at < count - 7:
        if at == enter and leave - enter >= 32:
            for block in range(enter, leave, 32):
                at = min(block, leave - 32)
                steps = simd.convert(simd.load(STEPS, 0, 32), np.float64) + at
                column, row = (
                    simd.convert(steps * ux + left, np.int32),
                    simd.convert(steps * vx + top, np.int32),
                )
                simd.store(places, at, (row * width + column) * channels)
                simd.store(kinds, at >> 3, simd.splat(INSIDE, 4))
            at = leave
            continue
        x0, y0 = at * ux + left, at * vx + top
        if (
            affine
            and at + RUN <= count
            and kind_of_run(x0, y0, x0 + RUN * ux, y0 + RUN * vx, shape, 1) == OUTSIDE
        ):
            simd.store(kinds, at >> 3, simd.splat(OUTSIDE, RUN_BLOCKS))
            at += RUN
            continue
        if len(xy):
            pairs = simd.convert(simd.load(xy, given + 2 * at, 16), np.float64)
            u, v = simd.strided(pairs, 0, 2), simd.strided(pairs, 1, 2)
        else:
            x = simd.convert(simd.load(STEPS, 0, 8), np.float64) + (first + at)
            u, v = x * ux + u0, x * vx + v0
            if wx != 0:
                scale = 1 / (x * wx + w0)
                u, v = u * scale, v * scale
        u, v = simd.floor(u + (0.5 + snap)), simd.floor(v + (0.5 + snap))
        inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
        place = v * width + u
        # The last pixels are left out, so that reading four elements never passes the image's end.
        safe = simd.bits(inside & (place < height * width - 3)) == 255
        kinds[np.uint64(at >> 3)] = INSIDE if safe else EXACT if simd.bits(inside) else OUTSIDE
        if safe:
            simd.store(places, at, place * channels)
        at += 8


@helper
def _blend_colors(
    source: NDArray,
    base: int,
    span: int,
    channels: int,
    order: int,
    top: float,
    places: NDArray,
    parts: NDArray,
    first: int,
    last: int,
    out: NDArray,
    to: int,
) -> int:
    """`_blend_blocks` with a pixel's channels, and those of its neighbours in a row, in one vector."""
    weights, sums, pixels = 2 * STRIP, 2 * STRIP + 64, 2 * STRIP + 192  # scratch, in `parts`
    for at in range(first, last, 8):
        x, y = simd.load(parts, at, 8), simd.load(parts, STRIP + at, 8)
        for tap in range(order + 1):
            simd.store(parts, weights + 8 * tap, tap_weight(x, tap, order))
            simd.store(parts, weights + 32 + 8 * tap, tap_weight(y, tap, order))
        for lane in range(8):
            corner, total = base + places[np.uint64(at + lane)], simd.splat(np.float32(0), 16)
            simd.prefetch(source, corner + (order + _AHEAD) * span)
            for tap in range(order + 1):
                row = simd.convert(simd.load(source, corner + tap * span, 16), np.float32)
                total += row * parts[np.uint64(weights + 32 + 8 * tap + lane)]
            simd.store(parts, sums + 16 * lane, total)
        for lane in range(8):
            pixel = simd.splat(np.float32(0), 4)
            for tap in range(order + 1):
                column = simd.load(parts, sums + 16 * lane + tap * channels, 4)
                pixel += column * parts[np.uint64(weights + 8 * tap + lane)]
            simd.store(parts, pixels + lane * channels, pixel)
        for i in range(0, 8 * channels, 8):
            value = simd.load(parts, pixels + i, 8)
            if top:
                whole = simd.convert(simd.rint(simd.minimum(simd.maximum(value, 0), top)), np.int32)
                simd.store(out, to + at * channels + i, whole)
            elif simd.bits(value != value):
                return at
            else:
                simd.store(out, to + at * channels + i, value)
    return last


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
    if order == 0 and channels == 1:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            simd.store(out, to + at, gather(source, base, places, at, 8, source.dtype))
    elif order == 0 and channels == 3 and source.itemsize == 1:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at + 4)])
            words = gather(source, base, places, at, 8, np.int32)
            simd.store(out, to + 3 * at, drop_every_fourth(simd.reinterpret(words, np.uint8)))
    elif order == 0:
        for channel in range(channels):
            for at in range(first, last):
                place = base + places[np.uint64(at)] + channel
                out[np.uint64(to + at * channels + channel)] = source[np.uint64(place)]
    elif order == 1 and source.itemsize == 1 and channels == 3:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            words = blend_bytes(source, base, span, 3, places, parts, at)
            simd.store(out, to + 3 * at, drop_every_fourth(simd.reinterpret(words, np.uint8)))
    elif order == 1 and source.itemsize == 1 and channels == 4:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            words = blend_bytes(source, base, span, 4, places, parts, at)
            simd.store(out, to + 4 * at, simd.reinterpret(words, np.uint8))
    elif order == 1 and source.itemsize <= 2 and channels == 1:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            value = simd.rint(blend_pairs(source, base, span, places, parts, at))
            simd.store(out, to + at, simd.convert(value, np.int32))
    elif order == 1 and source.itemsize == 4 and channels == 1:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            value = blend_gray(source, base, span, places, parts, at)
            if simd.bits(value != value):
                return at
            simd.store(out, to + at, value)
    elif channels == 3 and order == 3 and span >= 16:
        return _blend_colors(source, base, span, 3, 3, top, places, parts, first, last, out, to)
    elif 2 <= channels <= 4 and span >= 16:
        return _blend_colors(source, base, span, channels, order, top, places, parts, first, last, out, to)
    else:
        for at in range(first, last, 8):
            x, y = simd.load(parts, at, 8), simd.load(parts, STRIP + at, 8)
            for channel in range(channels):
                value = simd.splat(np.float32(0), 8)
                for down in range(order + 1):
                    along, corner = simd.splat(np.float32(0), 8), base + down * span + channel
                    for right in range(order + 1):
                        tap = gather(source, corner + right * channels, places, at, 8, source.dtype)
                        along += simd.convert(tap, np.float32) * tap_weight(x, right, order)
                    value += along * tap_weight(y, down, order)
                if simd.bits(value != value):
                    return at
                if top:
                    value = simd.rint(simd.minimum(simd.maximum(value, 0), top))
                for lane in range(8):
                    out[np.uint64(to + (at + lane) * channels + channel)] = value[lane]
    return last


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
    places, parts = np.empty(STRIP, np.int32), np.empty(2 * STRIP + 256, np.float32)
    kinds = np.zeros(STRIP // 8 + 64, np.uint8)
    longest = min(STRIP, columns)  # `fill` holds this many pixels for each image, or for all
    fills = len(fill) // (longest * channels)
    vectors = (order == 0 or source.itemsize < 8) and fits_vectors(shape)
    for row in range(start, stop):
        image, y = row // rows, row % rows
        base, m = image * height * width * channels, matrices[image % len(matrices)]
        blank = image % fills * longest * channels
        for first in range(0, columns, STRIP):
            at = int(np.int64(0))  # a literal would compile the callees twice
            count = min(STRIP, columns - first)
            given, to = 2 * (row * columns + first) % max(len(xy), 1), (row * columns + first) * channels
            if vectors and order == 0:
                _locate_nearest(m, xy, given, y, first, count, shape, limits[0], places, kinds)
            elif vectors and len(xy):
                locate_given(xy, given, count, shape, order, places, parts, kinds)
            elif vectors:
                locate_projected(m, y, first, count, shape, order, np.int64(16), places, parts, kinds)
            kinds[count >> 3] = EXACT
            while at < count:
                kind, end = kinds[at >> 3], at
                while kind != EXACT and kinds[np.uint64(end >> 3)] == kind:
                    end += 8 * simd.lowest_bit(simd.bits(simd.load(kinds, end >> 3, 32) != kind) | 1 << 32)
                if kind == INSIDE:
                    at = _blend_blocks(source, base, shape, order, top, places, parts, at, end, out, to)
                if kind == OUTSIDE and border == CONSTANT:
                    copy_row(out, to + at * channels, fill, blank, (end - at) * channels)
                    at = end
                if kind != EXACT and at == end:
                    continue
                end = end if kind == OUTSIDE else min(at + 8, count)
                for i in range(at, end):
                    if len(xy):
                        u, v = np.float64(xy[given + 2 * i]), np.float64(xy[given + 2 * i + 1])
                    else:
                        scale = 1 / (m[6] * (first + i) + (m[7] * y + m[8]))
                        u = (m[0] * (first + i) + (m[1] * y + m[2])) * scale
                        v = (m[3] * (first + i) + (m[4] * y + m[5])) * scale
                    if not sample_pixel(
                        source, base, shape, u, v, order, border, limits, top, out, to + i * channels
                    ):
                        for channel in range(channels):
                            out[to + i * channels + channel] = fill[blank + channel]
                at = end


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
    fills = flat(fill.repeat(min(STRIP, size[1]), 0))
    top = 0.0 if stack.dtype.kind == "f" else 256.0**stack.itemsize - 1
    if order and not xy.size and average_affine(stack, backward, code, fill, limits, top, out):
        return out
    cost = size[1] * stack.shape[3] * (order + 1) ** 2 / 2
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
    if order and not xy.size:
        average_projected(stack, backward, code, fill, limits, top, out)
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


@kernel
def _invert(matrices: NDArray, max_condition: float, out: NDArray) -> None:
    for index in range(len(matrices)):
        m, inverse = matrices[index], out[index]
        for i in range(3):
            for j in range(3):
                a, b, c, d = (j + 1) % 3, (j + 2) % 3, (i + 1) % 3, (i + 2) % 3
                inverse[i, j] = m[a, c] * m[b, d] - m[a, d] * m[b, c]
        determinant, terms = m[0, 0] * inverse[0, 0] + m[0, 1] * inverse[1, 0] + m[0, 2] * inverse[2, 0], 0.0
        for i in range(9):
            terms += abs(m[i % 3, i // 3] * inverse[i // 3, i % 3] / determinant)
        for i in range(9):
            inverse[i // 3, i % 3] /= determinant if terms < max_condition else np.nan


def inverse_or_nan(matrices: NDArray, max_condition: float) -> NDArray:
    _invert(frozen(matrices, np.float64), max_condition, out := np.empty(matrices.shape))
    return out
