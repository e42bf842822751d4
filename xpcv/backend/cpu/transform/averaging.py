"""Kernels for the pixels of a warp that span several of the source's."""

import inspect
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.rows import NEAREST, border_index, copy_row
from xpcv.backend.cpu.transform.blocks import (
    CONSTANT,
    INSIDE,
    OUTSIDE,
    STEPS,
    STRIP,
    Number,
    bilinear,
    blend_gray,
    blend_pairs,
    fits_vectors,
    has_value,
    locate_projected,
    note_block,
    sample_pixel,
)
from xpcv.backend.cpu.transform.resize import plan_both, run_plan
from xpcv.backend.threads import run_bands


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
    at: int,
    weight: int,
    sums: NDArray,
    pitch: int,
) -> None:
    """Add the eight samples that `note_block` recorded `at` to `sums`, whose channels lie `pitch` apart."""
    channels, span = shape[3], shape[2] * shape[3]
    x, y = simd.load(parts, at, 8), simd.load(parts, STRIP + at, 8)
    if source.itemsize <= 2 and channels == 1:
        value = blend_pairs(source, base, span, places, parts, at)
        simd.store(sums, at, simd.load(sums, at, 8) + value * weight)
    elif source.itemsize == 1 and channels <= 4:
        upper = gather(source, base, places, at, 8, np.uint64)
        lower = gather(source, base + span, places, at, 8, np.uint64)
        a, b = simd.convert(upper, np.int32), simd.convert(upper >> 8 * channels, np.int32)
        c, d = simd.convert(lower, np.int32), simd.convert(lower >> 8 * channels, np.int32)
        for to in range(at, at + channels * pitch, pitch):
            value = bilinear(a & 255, b & 255, c & 255, d & 255, x, y)
            simd.store(sums, to, simd.load(sums, to, 8) + value * weight)
            a, b, c, d = a >> 8, b >> 8, c >> 8, d >> 8
    elif source.itemsize == 4 and channels == 1:
        value = blend_gray(source, base, span, places, parts, at)
        simd.store(sums, at, simd.load(sums, at, 8) + value * weight)
    else:
        for channel in range(channels):
            corner, to = base + channel, at + channel * pitch
            value = bilinear(
                gather(source, corner, places, at, 8, source.dtype),
                gather(source, corner + channels, places, at, 8, source.dtype),
                gather(source, corner + span, places, at, 8, source.dtype),
                gather(source, corner + span + channels, places, at, 8, source.dtype),
                x,
                y,
            )
            simd.store(sums, to, simd.load(sums, to, 8) + value * weight)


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
    u, v, u_x, v_x, u_y, v_y = _project(m, simd.convert(simd.load(STEPS, 0, 8), np.float64) + x, y)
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
                note_block(row_u + step_u * i, row_v + step_v * i, origin, shape, 1, places, parts, 0)
                != INSIDE
            ):
                return False
            _add_bilinear(source, base, shape, places, parts, 0, (across - abs(i)) * (down - abs(j)), sums, 8)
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
    if not has_value(u, v, shape, border, limits):
        return False
    cap = max_inside if has_value(u, v, shape, CONSTANT, limits) else max_outside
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
            if sample_pixel(source, base, shape, at_u, at_v, 1, border, limits, 0.0, sample, 0):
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
    places, parts = np.empty(8, np.int32), np.empty(STRIP + 8, np.float32)
    sums, totals, sample = np.empty(8 * channels, np.float32), np.empty(channels), np.empty(channels)
    vectors = source.itemsize < 8 and fits_vectors(shape)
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


def average_projected(
    stack: NDArray, matrices: NDArray, border: int, limits: tuple[float, ...], top: float, out: NDArray
) -> None:
    if _may_shrink(matrices, size := out.shape[1:3], limits[3]):
        arguments = flat(stack), stack.shape, matrices, size, border, limits, top, out.reshape(-1)
        run_bands(_average_rows, len(out) * size[0], *arguments, cost=32 * out[0, 0].size)


@kernel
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
    (places, parts, kinds, sample), channels = scratch, shape[3]
    locate_projected(m, y, first, count, shape, np.int64(1), np.int64(256), places, parts, kinds)
    for at in range(0, count, 8):
        kind = kinds[np.uint64(at >> 3)]
        if kind == OUTSIDE and border == CONSTANT:
            continue
        if kind == INSIDE:
            simd.prefetch(source, base + 6 * shape[2] * channels + places[np.uint64(at)])
            _add_bilinear(source, base, shape, places, parts, at, 1, line, STRIP)
            simd.store(line, channels * STRIP + at, simd.splat(np.float32(1), 8))
            spoiled = 0
            for channel in range(channels if source.itemsize == 4 else 0):
                values = simd.load(line, channel * STRIP + at, 8)
                spoiled |= simd.bits(values != values)  # NaN must not pass a weight of zero
            if not spoiled:
                continue
        for x in range(at, at + 8):
            u, v = m[0] * (first + x) + m[1] * y + m[2], m[3] * (first + x) + m[4] * y + m[5]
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
    start: int,
    stop: int,
) -> None:
    """The tents of an affine warp lie on one fine grid, so each sample is taken once for four pixels."""
    width, channels = out.shape[1:]
    scratch = (
        np.empty(STRIP, np.int32),
        np.empty(2 * STRIP, np.float32),
        np.empty(STRIP, np.uint8),
        np.empty(channels),
    )
    size, moved, pixels = (channels + 1) * STRIP, m.copy(), out.reshape(-1)
    line, centers = np.zeros(size + 64, np.float32), np.zeros(STRIP, np.float32)
    for left in range(0, width, STRIP - 64):
        count = min(STRIP - 64, width - left)
        own, below = np.zeros(size, np.float32), np.zeros(size, np.float32)
        for y in range(start - 1, stop):
            for j in range(1 if y < start else 0, down):
                for i in range(across):
                    moved[2] = m[2] + m[0] * i / across + m[1] * j / down
                    moved[5] = m[5] + m[3] * i / across + m[4] * j / down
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
                for x in range(count if y >= start else 0):
                    pixels[np.uint64(to + x * channels)] = own[np.uint64(plane + x)]
            for plane in range(0, size, STRIP):
                for at in range(plane, plane + count + 8, 32):
                    simd.store(own, at, simd.splat(np.float32(0), 32))
            own, below = below, own


@kernel
def _axis_table(
    step: float, shift: float, wanted: int, size: int, samples: int, border: int, limits: tuple[float, ...]
) -> tuple[NDArray, NDArray, NDArray]:
    """One axis of an upright warp as a table for `resample`, and which of its pixels are not the fill."""
    taps = int(2 * abs(step) * (samples - 1) / samples) + 3
    places, weights = np.zeros((wanted, taps), np.int32), np.zeros((wanted, taps), np.float32)
    known, shape, snap = np.zeros(wanted, np.bool_), (1, 1, size, 1), limits[0]
    for x in range(wanted):
        known[x] = has_value(step * x + shift, 0.0, shape, border, limits)
        first, total = math.floor(step * x + shift - abs(step) * (samples - 1) / samples + snap), 0
        for i in range(1 - samples, samples if known[x] else 0):
            u = step * x + shift + i / samples * step
            if known[x] and has_value(u, 0.0, shape, border, limits):
                tap, weight = max(math.floor(u + snap) - first, 0), samples - abs(i)
                part = u - first - tap if u - first - tap >= snap else 0.0
                weights[x, tap] += weight * (1 - part)
                weights[x, tap + 1] += weight * part
                total += weight
        middle = math.floor(step * x + shift + snap)  # idle taps point here, and so bring in no NaN
        for tap in range(taps):
            place = first + tap if weights[x, tap] else middle
            places[x, tap] = border_index(place, size, NEAREST if border == CONSTANT else border)
            weights[x, tap] /= max(total, 1)
    return places, weights, known


def _resample_upright(
    stack: NDArray,
    m: NDArray,
    samples: list[int],
    border: int,
    fill: NDArray,
    limits: tuple[float, ...],
    out: NDArray,
) -> None:
    tables, inside = [], []
    for axis, step, shift, count in ((1, m[4], m[5], samples[1]), (2, m[0], m[2], samples[0])):
        places, weights, known = _axis_table(
            step, shift, out.shape[axis], stack.shape[axis], count, border, limits
        )
        ends = np.flatnonzero(known)
        inside.append(part := slice(ends[0], ends[-1] + 1) if len(ends) else slice(0, 0))
        taps = weights.shape[1] - (not weights[:, -1].any())
        tables.append((places[part, :taps], weights[part, :taps]))
    rows, columns = inside
    for margin in (
        out[:, : rows.start],
        out[:, rows.stop :],
        out[:, rows, : columns.start],
        out[:, rows, columns.stop :],
    ):
        margin[...] = np.tile(fill, (margin.shape[2], 1)) if fill.any() else 0
    if rows.stop and columns.stop:
        out[:, rows, columns] = run_plan(stack, plan_both(tables[0], tables[1], stack.shape[3]), stack.dtype)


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
            _resample_upright(stack[own], m, samples, border, blank, limits, out[own])
        else:
            source = flat(stack), index * stack[0].size, stack.shape
            arguments = *source, m, *samples, border, blank.astype(np.float32), limits, top, out[index]
            run_bands(_average_grid, out.shape[1], *arguments, cost=out[0, 0].size * math.prod(samples))
    return True
