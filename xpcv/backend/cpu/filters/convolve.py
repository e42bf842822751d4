"""Kernels for 2-D correlation: direct, and by the FFT of tiles that stay in the cache."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.borders import INDEX_BORDERS, extend
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import PAIR, fetch_lanes, store_some
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.cpu.common.rows import (
    border_index,
    copy_row,
    extend_line,
    round_up,
    to_cache_line,
)
from xpcv.backend.cpu.features.fourier import correlate_tiles, tile_plan
from xpcv.backend.dtypes import PIXEL_TYPES
from xpcv.backend.threads import run_bands


@kernel
def _correlate_rows(
    source: NDArray,
    shape: tuple[int, ...],
    weights: NDArray,
    frame: tuple[int, ...],
    border: int,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Three rows at a time, which share their loads, from a ring of padded lines.

    `frame` is the padding at the top and the left, and the height and width of the result.
    """
    (_, height, width, channels), (top, left, tall, wide) = shape, frame
    depth, groups, span = len(weights) + 2, (tall + 2) // 3, wide * channels
    side = round_up(weights.shape[1] * channels)
    pitch = (round_up(width * channels) + 2 * side) | 16  # lines must not compete for one set of the cache
    ring, lines = np.zeros(depth * pitch + 16, weights.dtype), np.empty(depth, np.int64)
    origin = to_cache_line(ring) + side
    for group in range(start, stop):
        image, y = group // groups, group % groups * 3
        for i in range(depth):
            line = origin + (y + i) % depth * pitch
            lines[i] = line - left * channels
            if i >= depth - 3 or y == 0 or group == start:
                row = image * height + border_index(y + i - top, height, border)
                copy_row(ring, line, source, row * width * channels, width * channels)
                extend_line(ring, line, width, channels, weights.shape[1] // 2, border)
        to, ahead = (image * tall + y) * span, (image * height + y + depth - top) * width * channels
        for first in range(0, span, PAIR):
            x = max(min(first, span - PAIR), 0)
            for i in range(3):
                fetch_lanes(source, ahead + i * span + x, PAIR)
                fetch_lanes(out, to + (3 + i) * span + x, PAIR)
            upper = middle = lower = simd.splat(weights.dtype.type(0), PAIR)
            for right in range(weights.shape[1]):
                at = x + right * channels
                a, b = simd.load(ring, lines[0] + at, PAIR), simd.load(ring, lines[1] + at, PAIR)
                for down in range(len(weights)):
                    c, weight = simd.load(ring, lines[np.uint64(down + 2)] + at, PAIR), weights[down, right]
                    upper, middle, lower = upper + a * weight, middle + b * weight, lower + c * weight
                    a, b = b, c
            store_some(out, to + x, upper, span)
            if y + 1 < tall:
                store_some(out, to + span + x, middle, span)
            if y + 2 < tall:
                store_some(out, to + 2 * span + x, lower, span)


@kernel
def _correlate_pairs(
    planes: NDArray,
    pairs: NDArray,
    spectrum: NDArray,
    twiddles: NDArray,
    order: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> bool:
    """`pairs` is (N, 2, 3): the plane, top and left of two tiles. Returns whether all pixels are finite."""
    (_, height, width), (_, tall, wide), side = planes.shape, out.shape, len(order)
    pitch, down, across = 16 * side + 16, side - height + tall, side - width + wide
    work, line = np.zeros((side // 8 + 3) * pitch, spectrum.dtype), np.zeros(side, spectrum.dtype)
    tile, missing = to_cache_line(work), simd.splat(spectrum.dtype.type(0), 8)
    source, target = planes.reshape(-1), out.reshape(-1)
    for pair in range(start, stop):
        for part in range(2):
            plane, top, left = pairs[pair, part, 0], pairs[pair, part, 1], pairs[pair, part, 2]
            for x in range(side):
                line[x] = 0
            for y in range(side):
                if top + y < height:
                    at = (plane * height + top + y) * width + left
                    copy_row(line, 0, source, at, min(side, width - left))
                for x in range(0, side, 8):
                    values = simd.load(line, x, 8)
                    missing += values - values
                    simd.store(work, tile + 8 * part + (x >> 3) * pitch + 16 * y, values)
        correlate_tiles(work, tile, pitch, across, spectrum, twiddles, order)
        for part in range(2):
            plane, top, left = pairs[pair, part, 0], pairs[pair, part, 1], pairs[pair, part, 2]
            columns = min(across, wide - left)
            for y in range(min(down, tall - top)):
                for x in range(0, columns, 8):
                    values = simd.load(work, tile + (x >> 3) * pitch + 16 * y + 8 - 8 * part, 8)
                    at = (plane * tall + top + y) * wide + left + x
                    store_some(target, at, values, columns - x)
    return math.isfinite(simd.total(missing))


def _by_tiles(padded: NDArray, weights: NDArray, out: NDArray) -> NDArray:
    """Only bytes are transformed in float32: none is bright enough for its rounding to swamp another."""
    planes = frozen(padded.transpose(0, 3, 1, 2)).reshape(-1, *padded.shape[1:3])
    plan = tile_plan(planes.shape, weights.astype(float))
    if plan is None:
        return NotImplemented
    (pairs, spectrum, twiddles, order), work = plan, np.float32 if planes.dtype == np.uint8 else np.float64
    result, tables = out.reshape(-1, *out.shape[1:3]), (flat(spectrum, work), flat(twiddles, work), order)
    arguments = planes, frozen(pairs), *tables, result
    if not all(run_bands(_correlate_pairs, len(pairs), *arguments, cost=8 * len(order) ** 2)):
        return NotImplemented
    return np.ascontiguousarray(result.reshape(len(out), -1, *out.shape[1:3]).transpose(0, 2, 3, 1))


def correlate_padded(
    stack: NDArray,
    kernel: NDArray,
    rows: tuple[int, int],
    columns: tuple[int, int],
    border: str,
    by_fft: bool,
) -> NDArray:
    stack = stack if stack.dtype.type.__name__ in PIXEL_TYPES else stack.astype(kernel.dtype)
    count, height, width, channels = stack.shape
    tall, wide = height + sum(rows) - kernel.shape[0] + 1, width + sum(columns) - kernel.shape[1] + 1
    out = np.empty((count, tall, wide, channels), kernel.dtype)
    if by_fft:
        return _by_tiles(np.asarray(extend(stack, rows, columns, border)), kernel, out)
    frame = rows[0], columns[0], tall, wide
    arguments = flat(stack), stack.shape, frozen(kernel), frame, INDEX_BORDERS.index(border), out.reshape(-1)
    run_bands(
        _correlate_rows, count * -(-tall // 3), *arguments, cost=wide * channels * (1 + kernel.size / 16)
    )
    return out
