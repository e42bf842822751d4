"""Kernels for warps."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.borders import BORDERS
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import copy_items
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel, routine
from xpcv.backend.cpu.transform.averaging import average_affine, average_projected
from xpcv.backend.cpu.transform.blending import blend_channels, blend_colors, blend_linear, copy_nearest
from xpcv.backend.cpu.transform.blocks import (
    CONSTANT,
    EXACT,
    INSIDE,
    OUTSIDE,
    STRIP,
    fits_vectors,
    locate_given,
    sample_pixel,
)
from xpcv.backend.cpu.transform.spans import ROOM, half_planes, locate_nearest_row, locate_row
from xpcv.backend.dtypes import PIXEL_TYPES
from xpcv.backend.threads import run_bands

# A way of blending comes as the length of a tuple. That is part of its type, so only that way is compiled.
_NEAREST, _LINEAR, _CUBIC_RGB, _COLORS, _CHANNELS = range(1, 6)


@routine
def _locate_nearest(
    xy: NDArray, given: int, count: int, shape: tuple[int, ...], snap: float, places: NDArray, kinds: NDArray
) -> None:
    """In float64, since a rounding error would pick another pixel."""
    _, height, width, channels = shape
    for at in range(0, count - 7, 8):
        pairs = simd.floor(simd.convert(simd.load(xy, given + 2 * at, 16), np.float64) + (0.5 + snap))
        u, v = simd.strided(pairs, 0, 2), simd.strided(pairs, 1, 2)
        inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
        place = v * width + u
        # The last pixels are left out, so that reading four elements never passes the image's end.
        safe = simd.bits(inside & (place < height * width - 3)) == 255
        kinds[np.uint64(at >> 3)] = INSIDE if safe else EXACT if simd.bits(inside) else OUTSIDE
        if safe:
            simd.store(places, at, place * channels)


@helper
def _kind_of_blocks(kinds: NDArray, at: int, count: int) -> tuple[int, int]:
    """That of the block at pixel `at`, and where the blocks like it end."""
    kind, end = kinds[at >> 3], at
    while kind != EXACT and kinds[np.uint64(end >> 3)] == kind:
        end += 8 * simd.lowest_bit(simd.bits(simd.load(kinds, end >> 3, 32) != kind) | 1 << 32)
    return int(np.int64(kind)), min(at + 8, count) if kind == EXACT else end


@routine
def _blend_blocks(
    way: tuple[int, ...],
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
    channels, span = shape[3], shape[2] * shape[3]
    if len(way) == _NEAREST:
        return copy_nearest(source, base, shape, places, first, last, out, to)
    if len(way) == _LINEAR:
        return blend_linear(source, base, shape, places, parts, first, last, out, to)
    if len(way) == _CUBIC_RGB:
        return blend_colors(source, base, span, 3, 3, top, places, parts, first, last, out, to)
    if len(way) == _COLORS:
        return blend_colors(source, base, span, channels, order, top, places, parts, first, last, out, to)
    return blend_channels(source, base, shape, order, top, places, parts, first, last, out, to)


@kernel
def _sample_rows(
    way: tuple[int, ...],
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
    places, parts = np.empty(STRIP + ROOM, np.int32), np.empty(2 * STRIP + ROOM, np.float32)
    kinds, planes = np.zeros(STRIP // 8 + 64, np.uint8), half_planes(shape, order)
    longest = min(STRIP, columns)  # `fill` holds this many pixels for each image, or for all
    fills = len(fill) // (longest * channels)
    vectors = (order == 0 or source.itemsize < 8) and fits_vectors(shape)
    for row in range(start, stop):
        image, y = row // rows, row % rows
        base, m = image * height * width * channels, matrices[image if len(matrices) > 1 else 0]
        blank = image * longest * channels if fills > 1 else 0
        for first in range(0, columns, STRIP):
            at = int(np.int64(0))  # a literal would compile the callees twice
            count = min(STRIP, columns - first)
            given, to = (
                2 * (row * columns + first) % len(xy) if len(xy) else 0,
                (row * columns + first) * channels,
            )
            near = enter = leave = 0
            far, cut = count, 0 if vectors else count
            if vectors and len(xy):
                if len(way) == _NEAREST:
                    _locate_nearest(xy, given, count, shape, limits[0], places, kinds)
                else:
                    locate_given(xy, given, count, shape, order, places, parts, kinds)
            kinds[count >> 3] = EXACT
            while at < count:
                if len(xy):
                    kind, end = _kind_of_blocks(kinds, at, count)
                else:
                    if at >= cut:
                        if len(way) == _NEAREST:
                            spans = locate_nearest_row(
                                planes, m, y, first, at, count, shape, limits[0], places
                            )
                        else:
                            spans = locate_row(
                                planes, m, y, first, at, count, shape, order, np.int64(16), places, parts
                            )
                        near, enter, leave, far, cut = spans
                    kind = INSIDE if enter <= at < leave else EXACT if near <= at < far else OUTSIDE
                    end = (
                        near
                        if at < near
                        else enter
                        if at < enter
                        else leave
                        if at < leave
                        else far
                        if at < far
                        else cut
                    )
                if kind == OUTSIDE and border == CONSTANT:
                    copy_items(out, to + at * channels, fill, blank, (end - at) * channels)
                    at = end
                    continue
                if kind == INSIDE:
                    begin = min(at, end - 8)  # the last block overlaps the one before
                    last = end - (end - begin) % 8
                    done = _blend_blocks(
                        way, source, base, shape, order, top, places, parts, begin, last, out, to
                    )
                    if done == last:
                        at = last
                        continue
                    at, end = done, done + 8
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


def _choose_way(stack: NDArray, order: int) -> int:
    _, _, width, channels = stack.shape
    if order == 0:
        return _NEAREST
    if order == 1 and (channels == 1 or (stack.itemsize == 1 and channels in (3, 4))):
        return _LINEAR
    if 2 <= channels <= 4 and width * channels >= 16:
        return _CUBIC_RGB if channels == order == 3 else _COLORS
    return _CHANNELS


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
        (0,) * _choose_way(stack, order),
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
