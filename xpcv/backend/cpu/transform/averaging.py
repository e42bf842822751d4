"""Kernels for the pixels of a warp that span several of the source's."""

import inspect
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import flat, helper, kernel, routine
from xpcv.backend.cpu.common.rows import copy_row
from xpcv.backend.cpu.transform.blocks import (
    CONSTANT,
    STEPS,
    STRIP,
    bilinear,
    blend_gray,
    blend_pairs,
    fits_vectors,
    sample_pixel,
)
from xpcv.backend.cpu.transform.spans import ROOM, half_planes, locate_row
from xpcv.backend.cpu.transform.upright import resample_upright
from xpcv.backend.threads import run_bands

_ROWS, _COLUMNS = 32, 512  # of a tile
_WORTH_A_GRID = 16  # how many more pixels than are wanted it may cover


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
def _store_bilinear(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    places: NDArray,
    parts: NDArray,
    at: int,
    line: NDArray,
) -> None:
    """Blend the eight samples that `locate_row` recorded `at` into a line with a STRIP for each channel."""
    channels, span = shape[3], shape[2] * shape[3]
    x, y = simd.load(parts, at, 8), simd.load(parts, STRIP + at, 8)
    if source.itemsize <= 2 and channels == 1:
        value = blend_pairs(source, base, span, places, parts, at)
        simd.store(line, at, value)
    elif source.itemsize == 1 and channels <= 4:
        upper = gather(source, base, places, at, 8, np.uint64)
        lower = gather(source, base + span, places, at, 8, np.uint64)
        a, b = simd.convert(upper, np.int32), simd.convert(upper >> 8 * channels, np.int32)
        c, d = simd.convert(lower, np.int32), simd.convert(lower >> 8 * channels, np.int32)
        for to in range(at, at + channels * STRIP, STRIP):
            value = bilinear(a & 255, b & 255, c & 255, d & 255, x, y)
            simd.store(line, to, value)
            a, b, c, d = a >> 8, b >> 8, c >> 8, d >> 8
    elif source.itemsize == 4 and channels == 1:
        value = blend_gray(source, base, span, places, parts, at)
        simd.store(line, at, value)
    else:
        for channel in range(channels):
            corner, to = base + channel, at + channel * STRIP
            value = bilinear(
                gather(source, corner, places, at, 8, source.dtype),
                gather(source, corner + channels, places, at, 8, source.dtype),
                gather(source, corner + span, places, at, 8, source.dtype),
                gather(source, corner + span + channels, places, at, 8, source.dtype),
                x,
                y,
            )
            simd.store(line, to, value)


@helper
def _project(m: NDArray, x: float, y: float) -> tuple[float, float]:
    scale = 1 / (m[6] * x + (m[7] * y + m[8]))
    return (m[0] * x + (m[1] * y + m[2])) * scale, (m[3] * x + (m[4] * y + m[5])) * scale


@routine
def _sample_line(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    m: NDArray,
    y: int,
    first: int,
    count: int,
    border: int,
    limits: tuple[float, ...],
    scratch: tuple[NDArray, NDArray, NDArray, NDArray],
    line: NDArray,
) -> None:
    """Bilinear samples into a cleared `line`: a STRIP for each channel, and one of 1 where they exist."""
    (places, parts, planes, sample), channels = scratch, shape[3]
    near = enter = leave = far = cut = 0
    for at in range(0, count, 8):
        if at >= cut:
            near, enter, leave, far, cut = locate_row(
                planes, m, y, first, at, (count + 7) & -8, shape, np.int64(1), np.int64(256), places, parts
            )
        if border == CONSTANT and (at + 8 <= near or far <= at <= cut - 8):
            continue
        if enter <= at <= leave - 8:
            simd.prefetch(source, base + 6 * shape[2] * channels + places[np.uint64(at)])
            _store_bilinear(source, base, shape, places, parts, at, line)
            simd.store(line, channels * STRIP + at, simd.splat(np.float32(1), 8))
            spoiled = 0
            for channel in range(channels if source.itemsize == 4 else 0):
                values = simd.load(line, channel * STRIP + at, 8)
                spoiled |= simd.bits(values != values)  # NaN must not pass a weight of zero
            if not spoiled:
                continue
        for x in range(at, at + 8):
            u, v = _project(m, first + x, y)
            if sample_pixel(source, base, shape, u, v, 1, border, limits, 0.0, sample, 0):
                line[channels * STRIP + x] = 1
                for channel in range(channels):
                    line[channel * STRIP + x] = sample[channel]


@kernel
def _average_grid(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    m: NDArray,
    across: int,
    down: int,
    border: int,
    fill: NDArray,
    limits: tuple[float, ...],
    top: float,
    out: NDArray,
    tents: NDArray,
    columns: tuple[int, int],
    start: int,
    stop: int,
) -> None:
    """Tents of one size lie on one fine grid, so each sample is taken once for four pixels.

    If there are `tents`, those of the tile, only the pixels that have this size are written.
    """
    width, channels = out.shape[1:]
    scratch = (
        np.empty(STRIP + ROOM, np.int32),
        np.empty(2 * STRIP + ROOM, np.float32),
        half_planes(shape, np.int64(1)),
        np.empty(channels),
    )
    size, moved, pixels = (channels + 1) * STRIP, m.copy(), out.reshape(-1)
    line, centers = np.zeros(size + 64, np.float32), np.zeros(STRIP, np.float32)
    for left in range(columns[0], columns[1], STRIP - 64):
        count = min(STRIP - 64, columns[1] - left)
        own, below = np.zeros(size, np.float32), np.zeros(size, np.float32)
        for y in range(start - 1, stop):
            for j in range(1 if y < start else 0, down):
                for i in range(across):
                    for k in range(0, 9, 3):
                        moved[k + 2] = m[k + 2] + m[k] * (i / across) + m[k + 1] * (j / down)
                    _sample_line(
                        source, base, shape, moved, y, left - 1, count + 1, border, limits, scratch, line
                    )
                    if i == j == 0:
                        copy_row(centers, 0, line, channels * STRIP + 1, count)
                    for plane in range(0, size, STRIP):
                        for at in range(plane, plane + count + 8, 32):
                            total = simd.load(line, at + 1, 32) * (across - i)
                            if i:
                                total += simd.load(line, at, 32) * i
                            simd.store(line, at, simd.splat(np.float32(0), 32))
                            simd.store(own, at, simd.load(own, at, 32) + total * (down - j))
                            if j:
                                simd.store(below, at, simd.load(below, at, 32) + total * j)
            for channel in range(channels):
                plane, to = channel * STRIP, (y * width + left) * channels + channel
                for at in range(0, count, 32):
                    mean = simd.load(own, plane + at, 32) / simd.load(own, channels * STRIP + at, 32)
                    mean = simd.where(
                        simd.load(centers, at, 32) > 0, simd.rint(mean) if top else mean, fill[channel]
                    )
                    simd.store(own, plane + at, mean)
                entry = y % _ROWS * _COLUMNS + left % _COLUMNS
                for x in range(count if y >= start else 0):
                    if not len(tents) or tents[np.uint64(entry + x)] == across << 8 | down:
                        pixels[np.uint64(to + x * channels)] = own[np.uint64(plane + x)]
            for plane in range(0, size, STRIP):
                for at in range(plane, plane + count + 8, 32):
                    simd.store(own, at, simd.splat(np.float32(0), 32))
            own, below = below, own


@helper
def _measure_tents(
    m: NDArray,
    left: int,
    y: int,
    shape: tuple[int, ...],
    border: int,
    limits: tuple[float, ...],
    tents: NDArray,
) -> None:
    """A row of a tile: each pixel's samples across << 8 | down, or 0 if it is one sample, or the fill."""
    snap, far, _, lead, max_inside, max_outside = limits
    for at in range(0, _COLUMNS, 8):
        x = simd.convert(simd.load(STEPS, 0, 8), np.float64) + (left + at)
        scale = 1 / (x * m[6] + (m[7] * y + m[8]))
        u, v = (x * m[0] + (m[1] * y + m[2])) * scale, (x * m[3] + (m[4] * y + m[5])) * scale
        column, row = u + (0.5 + snap), v + (0.5 + snap)
        inside = (column >= 0) & (column < shape[2]) & (row >= 0) & (row < shape[1])
        known = inside if border == CONSTANT else (abs(u) < far) & (abs(v) < far)
        cap, size = simd.where(inside, simd.splat(max_inside, 8), max_outside), simd.splat(0.0, 8)
        for axis in range(2):
            du, dv = (m[axis] - u * m[6 + axis]) * scale, (m[3 + axis] - v * m[6 + axis]) * scale
            size = size * 256 + simd.minimum(
                simd.maximum(simd.floor(simd.sqrt(du * du + dv * dv) + lead), 1), cap
            )
        simd.store(tents, y % _ROWS * _COLUMNS + at, simd.where(known & (size > 257), size, 0))


@helper
def _average_pixel(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    m: NDArray,
    x: int,
    y: int,
    tent: int,
    border: int,
    limits: tuple[float, ...],
    sample: NDArray,
    means: NDArray,
) -> None:
    across, down, weights = tent >> 8, tent & 255, 0
    for channel in range(shape[3]):
        means[channel] = 0
    for j in range(1 - down, down):
        for i in range(1 - across, across):
            u, v = _project(m, x + i / across, y + j / down)
            if sample_pixel(source, base, shape, u, v, 1, border, limits, 0.0, sample, 0):
                weight = (across - abs(i)) * (down - abs(j))
                weights += weight
                for channel in range(shape[3]):
                    means[channel] += weight * sample[channel]
    for channel in range(shape[3]):
        means[channel] /= weights


@kernel
def _average_tiles(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    m: NDArray,
    border: int,
    fill: NDArray,
    limits: tuple[float, ...],
    top: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """In some rows of tiles, overwrite the pixels that span several of the source's, a size at a time."""
    (height, width, channels), vectors = out.shape, source.itemsize < 8 and fits_vectors(shape)
    tents, sample, means = np.empty(_ROWS * _COLUMNS, np.int32), np.empty(channels), np.empty(channels)
    for upper in range(start * _ROWS, stop * _ROWS, _ROWS):
        for left in range(0, width, _COLUMNS):
            rows, columns = min(_ROWS, height - upper), min(_COLUMNS, width - left)
            if _max_step(m, left, left + columns, upper, upper + rows) + limits[3] < 2:
                continue
            for y in range(rows):
                _measure_tents(m, left, upper + y, shape, border, limits, tents)
                tents[y * _COLUMNS + columns : (y + 1) * _COLUMNS] = 0
            for first in range(rows * _COLUMNS):
                tent = np.int64(tents[np.uint64(first)])
                if tent == 0:
                    continue
                x0, x1, y0, y1, count = columns, 0, first // _COLUMNS, 0, 0
                for at in range(y0 * _COLUMNS, rows * _COLUMNS, 32):
                    same = simd.bits(simd.load(tents, at, 32) == tent)
                    if same:
                        x0, x1 = min(x0, at % _COLUMNS + simd.lowest_bit(same)), max(x1, at % _COLUMNS + 32)
                        y1, count = at // _COLUMNS + 1, count + simd.count_bits(same)
                on_grid = vectors and count * _WORTH_A_GRID > (x1 - x0 + 1) * (y1 - y0 + 1)
                if on_grid:
                    span = left + x0, left + min(x1, columns)
                    _average_grid(
                        source,
                        base,
                        shape,
                        m,
                        tent >> 8,
                        tent & 255,
                        border,
                        fill,
                        limits,
                        top,
                        out,
                        tents,
                        span,
                        upper + y0,
                        upper + y1,
                    )
                for at in range(y0 * _COLUMNS, y1 * _COLUMNS, 32):
                    own = simd.load(tents, at, 32)
                    same = 0 if on_grid else simd.bits(own == tent)
                    simd.store(tents, at, simd.where(own == tent, 0, own))
                    while same:
                        x, y = left + at % _COLUMNS + simd.lowest_bit(same), upper + at // _COLUMNS
                        same &= same - 1
                        _average_pixel(source, base, shape, m, x, y, tent, border, limits, sample, means)
                        for channel in range(channels):
                            out[y, x, channel] = np.rint(means[channel]) if top else means[channel]


def average_projected(
    stack: NDArray,
    matrices: NDArray,
    border: int,
    fill: NDArray,
    limits: tuple[float, ...],
    top: float,
    out: NDArray,
) -> None:
    for index in range(len(stack) if _may_shrink(matrices, out.shape[1:3], limits[3]) else 0):
        source, m = (flat(stack), index * stack[0].size, stack.shape), matrices[index % len(matrices)].copy()
        arguments = *source, m, border, fill[index % len(fill)].astype(np.float32), limits, top, out[index]
        run_bands(_average_tiles, -(-out.shape[1] // _ROWS), *arguments, cost=8 * _ROWS * out[0, 0].size)


def average_affine(
    stack: NDArray,
    matrices: NDArray,
    border: int,
    fill: NDArray,
    limits: tuple[float, ...],
    top: float,
    out: NDArray,
) -> bool:
    """Write the whole result if every warp is affine and shrinks, with tents of one size throughout."""
    lead, max_inside, max_outside = limits[3:]
    plans = []
    for a, b, c, d, e, f, g, h, w in matrices.tolist():
        if g or h or not w or not abs(c) + abs(f) < 2**22 * abs(w):
            return False
        samples = [
            int(min(max(math.hypot(*each) / abs(w) + lead, 1), max_inside)) for each in ((a, d), (b, e))
        ]
        if max(samples) == 1 or (border != CONSTANT and max(samples) > max_outside):
            return False
        plans.append(samples)
    if stack.itemsize == 8 or not inspect.unwrap(fits_vectors)(stack.shape):
        return False
    for index in range(len(stack)):
        m, samples, own = matrices[index % len(plans)], plans[index % len(plans)], slice(index, index + 1)
        m, blank = m / m[8], fill[index % len(fill)]
        if m[1] == m[3] == 0 and max(abs(m[0]), abs(m[4])) <= max_inside:
            resample_upright(stack[own], m, samples, border, blank, limits, out[own])
        else:
            source = flat(stack), index * stack[0].size, stack.shape
            arguments = (
                *source,
                m,
                *samples,
                border,
                blank.astype(np.float32),
                limits,
                top,
                out[index],
                np.empty(0, np.int32),
                (0, out.shape[2]),
            )
            run_bands(_average_grid, out.shape[1], *arguments, cost=out[0, 0].size * math.prod(samples))
    return True
