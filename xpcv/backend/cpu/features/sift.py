"""Kernels for the orientation histograms and descriptors of patches."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.features.angles import turns
from xpcv.backend.threads import run_bands

# The parts of the scratch buffer, each with room for 21 × 21 samples and a vector more.
_ROOM = 480
_U, _V, _ACROSS, _DOWN, _PATCH, _MAGNITUDE, _TURNS, _UPPER, _, _LOWER, _, _END = range(0, 12 * _ROOM, _ROOM)
_BINS = np.array([0, 7, 6, 5, 4, 3, 2, 1], np.float32) / 8


@helper
def _lay_grid(scratch: NDArray[np.float32], side: int) -> None:
    for i in range(_ROOM):
        scratch[_U + i], scratch[_V + i] = i % (side + 1) - side / 2, min(i // (side + 1), side) - side / 2


@helper
def _fetch_patch(
    pixels: NDArray[np.float32], planes: NDArray[np.int64], frames: NDArray[np.float32], item: int, side: int
) -> None:
    """Keypoints lie anywhere, so ask for the next one's pixels while this one is worked on."""
    extent = 0.6 * side * math.sqrt(frames[item, 2] * frames[item, 2] + frames[item, 3] * frames[item, 3])
    if extent < 64 and abs(frames[item, 0]) + abs(frames[item, 1]) < 1e9:
        width, radius = planes[item, 2], np.int64(extent)
        center = planes[item, 0] + np.int64(frames[item, 1]) * width + np.int64(frames[item, 0])
        for row in range(center - radius * width, center + radius * width, width):
            for at in range(row - radius, row + radius + 8, 16):
                simd.prefetch(pixels, at)


@helper
def _patch_gradients(
    pixels: NDArray[np.float32],
    planes: NDArray[np.int64],
    frames: NDArray[np.float32],
    item: int,
    side: int,
    scratch: NDArray[np.float32],
    index: NDArray[np.int32],
) -> None:
    """Leave magnitudes and directions in the scratch buffer, in rows of `side + 1`."""
    start, height, width = planes[item, 0], planes[item, 1], planes[item, 2]
    whole_x, whole_y = np.floor(frames[item, 0]), np.floor(frames[item, 1])
    part_x, part_y, cos, sin = (
        frames[item, 0] - whole_x,
        frames[item, 1] - whole_y,
        frames[item, 2],
        frames[item, 3],
    )
    samples = (side + 1) * (side + 1)
    for i in range(0, samples, 8):
        u, v = simd.load(scratch, _U + i, 8), simd.load(scratch, _V + i, 8)
        x, y = (u * cos - v * sin) + part_x, (u * sin + v * cos) + part_y
        left, top = simd.floor(x) + whole_x, simd.floor(y) + whole_y
        inside = (left >= 0) & (left < width - 1) & (top >= 0) & (top < height - 1)
        row, column = simd.where(inside, top, 0), simd.where(inside, left, 0)
        simd.store(index, i, simd.convert(row, np.int32) * width + simd.convert(column, np.int32))
        simd.store(scratch, _ACROSS + i, simd.where(inside, x - simd.floor(x), np.nan))
        simd.store(scratch, _DOWN + i, y - simd.floor(y))
    if min(height, width) > 1:
        for i in range(samples):
            at = start + np.uint32(index[i])
            simd.store(scratch, _UPPER + 2 * i, simd.load(pixels, at, 2))
            simd.store(scratch, _LOWER + 2 * i, simd.load(pixels, at + width, 2))
    for i in range(0, samples, 8):
        above, below = simd.load(scratch, _UPPER + 2 * i, 16), simd.load(scratch, _LOWER + 2 * i, 16)
        a, c, across = (
            simd.strided(above, 0, 2),
            simd.strided(below, 0, 2),
            simd.load(scratch, _ACROSS + i, 8),
        )
        upper, lower = (
            a + across * (simd.strided(above, 1, 2) - a),
            c + across * (simd.strided(below, 1, 2) - c),
        )
        simd.store(scratch, _PATCH + i, upper + simd.load(scratch, _DOWN + i, 8) * (lower - upper))
    for i in range(0, side * (side + 1), 16):
        falling = simd.load(scratch, _PATCH + i + side + 2, 16) - simd.load(scratch, _PATCH + i, 16)
        rising = simd.load(scratch, _PATCH + i + 1, 16) - simd.load(scratch, _PATCH + i + side + 1, 16)
        dx, dy = falling + rising, falling - rising
        magnitude = simd.sqrt(dx * dx + dy * dy) * 0.5
        simd.store(scratch, _MAGNITUDE + i, simd.where(magnitude < np.inf, magnitude, 0))
        simd.store(scratch, _TURNS + i, turns(dx, dy))


@kernel
def _histogram_items(
    pixels: NDArray[np.float32],
    planes: NDArray[np.int64],
    frames: NDArray[np.float32],
    window: NDArray[np.float32],
    out: NDArray[np.float32],
    start: int,
    stop: int,
) -> None:
    scratch, index = np.zeros(_END, np.float32), np.zeros(_ROOM, np.int32)
    _lay_grid(scratch, 16)
    # Each bin holds a pair, for itself and the next. Neighbours, which often agree, add to different copies.
    pairs = np.zeros(4 * 80, np.float32)
    for item in range(start, stop):
        _patch_gradients(pixels, planes, frames, item, 16, scratch, index)
        _fetch_patch(pixels, planes, frames, min(item + 1, stop - 1), 16)
        for y in range(16):
            position = simd.load(scratch, _TURNS + 17 * y, 16) * 36
            weight = simd.load(scratch, _MAGNITUDE + 17 * y, 16) * simd.load(window, 16 * y, 16)
            later = weight * (position - simd.floor(position))
            low = simd.convert(simd.reinterpret(weight - later, np.uint32), np.uint64)
            high = simd.convert(simd.reinterpret(later, np.uint32), np.uint64)
            simd.store(scratch, _UPPER + 32 * y, simd.reinterpret(low | high << 32, np.float32))
            simd.store(index, 16 * y, simd.convert(position, np.int32) * 2)
        for i in range(0, 256, 4):
            for copy in range(4):
                at = 80 * copy + index[i + copy]
                simd.store(
                    pairs, at, simd.load(pairs, at, 2) + simd.load(scratch, _UPPER + 2 * (i + copy), 2)
                )
        for at in range(0, 80, 8):
            total = simd.splat(np.float32(0), 8)
            for copy in range(4):
                total += simd.load(pairs, 80 * copy + at, 8)
                simd.store(pairs, 80 * copy + at, simd.splat(np.float32(0), 8))
            simd.store(scratch, _LOWER + at, total)
        out[item, 0] = scratch[_LOWER] + scratch[_LOWER + 71] + scratch[_LOWER + 72]
        for slot in range(1, 36):
            out[item, slot] = scratch[_LOWER + 2 * slot] + scratch[_LOWER + 2 * slot - 1]


def orientation_histograms(
    pixels: NDArray[np.float32],
    planes: NDArray[np.int64],
    frames: NDArray[np.float32],
    weights: tuple[float, ...],
) -> NDArray[np.float32]:
    out, window = np.empty((len(frames), 36), np.float32), flat(np.outer(weights, weights), np.float32)
    run_bands(
        _histogram_items, len(frames), flat(pixels), frozen(planes), frozen(frames), window, out, cost=2000
    )
    return out


@helper
def _bin_weights(scratch: NDArray[np.float32], at: int, bins: Vector) -> Vector:
    """One gradient's part in each of the eight bins."""
    distance = abs(abs(bins - scratch[np.uint64(_TURNS + at)]) - 0.5)
    return simd.maximum(distance - 0.375, 0) * scratch[np.uint64(_MAGNITUDE + at)]


@kernel
def _describe_items(
    pixels: NDArray[np.float32],
    planes: NDArray[np.int64],
    frames: NDArray[np.float32],
    weights: NDArray[np.float32],
    clip: float,
    out: NDArray[np.float32],
    lengths: NDArray[np.float32],
    start: int,
    stop: int,
) -> None:
    scratch, index = np.zeros(_END, np.float32), np.zeros(_ROOM, np.int32)
    _lay_grid(scratch, 20)
    bins = simd.load(_BINS, 0, 8)
    for item in range(start, stop):
        _patch_gradients(pixels, planes, frames, item, 20, scratch, index)
        _fetch_patch(pixels, planes, frames, min(item + 1, stop - 1), 20)
        for y in range(20):
            # Each run of four gradients closes one cell and opens the next.
            opened = simd.splat(np.float32(0), 8)
            for run in range(5):
                closed, opened = opened, simd.splat(np.float32(0), 8)
                for x in range(4 * run, 4 * run + 4):
                    parts = _bin_weights(scratch, 21 * y + x, bins)
                    if run > 0:
                        closed += parts * weights[run - 1, x]
                    if run < 4:
                        opened += parts * weights[run, x]
                if run > 0:
                    simd.store(scratch, _UPPER + 32 * y + 8 * (run - 1), closed)
        squares = simd.splat(np.float32(0), 32)
        for cell in range(4):
            total = simd.splat(np.float32(0), 32)
            for y in range(4 * cell, 4 * cell + 8):
                total += simd.load(scratch, _UPPER + 32 * y, 32) * weights[cell, y]
            simd.store(out, 128 * item + 32 * cell, total * 8)
            squares += total * total
        lengths[item] = 8 * math.sqrt(simd.total(squares))
        if lengths[item] > 0:
            clipped = simd.minimum(simd.load(out, 128 * item, 128) * (1 / lengths[item]), clip)
            length = math.sqrt(simd.total(clipped * clipped))
            simd.store(out, 128 * item, clipped * (1 / length if length > 0 else 0))


def describe_patches(
    pixels: NDArray[np.float32],
    planes: NDArray[np.int64],
    frames: NDArray[np.float32],
    weights: tuple[float, ...],
    clip: float,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    out, lengths = np.empty((len(frames), 128), np.float32), np.empty(len(frames), np.float32)
    arguments = flat(pixels), frozen(planes), frozen(frames), frozen(np.reshape(weights, (4, 20)), np.float32)
    run_bands(_describe_items, len(frames), *arguments, clip, out.reshape(-1), lengths, cost=3000)
    return out, lengths
