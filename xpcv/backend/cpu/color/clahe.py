"""The kernels that make the curves of CLAHE's tiles, and blend them."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.cpu.common.rows import MIRROR, border_index, round_up
from xpcv.backend.threads import run_bands

_BINS, _PITCH = 256, 272


@kernel
def _curve_tiles(
    levels: NDArray,
    height: int,
    width: int,
    tall: int,
    wide: int,
    clip: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    counts, across = np.zeros(4 * _PITCH, np.int32), out.shape[1]
    for tile in range(start, stop):
        row, column = tile // across, tile % across
        left, right = column * wide, column * wide + wide
        runs = max(min(right, width) - left, 0) >> 2
        for y in range(row * tall, row * tall + tall):
            line = border_index(y, height, MIRROR) * width
            for run in range(runs):
                simd.prefetch(levels, line + left + 4 * run + 2 * width)
                for i in range(4):  # neighbours are often equal, and in one table would wait for each other
                    level = levels[np.uint64(line + left + 4 * run + i)]
                    counts[np.uint64(i * _PITCH) + np.uint64(level)] += np.int32(1)
            for x in range(left + 4 * runs, right):
                counts[levels[line + border_index(x, width, MIRROR)]] += 1
        limit, excess = max(int(tall * wide * (clip / _BINS)), 1), tall * wide
        for level in range(0, _BINS, 16):
            total = simd.splat(np.int32(0), 16)
            for i in range(4):
                total += simd.load(counts, i * _PITCH + level, 16)
                simd.store(counts, i * _PITCH + level, total * 0)
            total = simd.minimum(total, limit)
            simd.store(counts, level, total)
            excess -= simd.total(total)
        rest, running = excess % _BINS, 0
        for i in range(rest):
            counts[i * (_BINS // rest)] += 1
        scale = np.float32(_BINS - 1) / np.float32(tall * wide)
        for level in range(_BINS):
            running, counts[level] = running + counts[level] + excess // _BINS, 0
            out[row, column, level] = np.rint(np.float32(running) * scale)


def tile_curves(levels: NDArray, tile: tuple[int, int], grid: tuple[int, int], clip: float) -> NDArray:
    if levels.dtype != np.uint8 or tile[0] * tile[1] >= 2**31:
        return NotImplemented
    out = np.empty((*grid, _BINS), np.float32)
    run_bands(
        _curve_tiles, grid[0] * grid[1], flat(levels), *levels.shape, *tile, clip, out, cost=tile[0] * tile[1]
    )
    return out


@kernel
def _blend_rows(
    levels: NDArray, curves: NDArray, tall: int, wide: int, out: NDArray, start: int, stop: int
) -> None:
    """The four curves round a pixel are packed as bytes, which leaves one look-up for it."""
    (down, across, _), width = curves.shape, levels.shape[1]
    packed, found = np.empty(across * _BINS, np.uint32), np.zeros(round_up(width), np.uint32)
    later, tail, known = np.zeros(round_up(width), np.float32), np.empty(16, np.uint8), -1
    for x in range(width):
        later[x] = max(2 * x - wide, 0) % (2 * wide) / (2 * wide)
    for y in range(start, stop):
        top, rest = divmod(max(2 * y - tall, 0), 2 * tall)
        for column in range(across if top != known else 0):
            for level in range(0, _BINS, 16):
                word = simd.splat(np.int32(0), 16)
                for i in range(4):
                    tile = min(top + (i & 1), down - 1) * across + min(column + (i >> 1), across - 1)
                    word |= simd.convert(simd.load(curves, tile * _BINS + level, 16), np.int32) << 8 * i
                simd.store(packed, column * _BINS + level, word)
        known, lower, half = top, np.float32(rest / (2 * tall)), (wide + 1) // 2
        for column in range(across):
            first, last = column * wide + half * (column > 0), min(width, (column + 1) * wide + half)
            for x in range(np.uint64(first), np.uint64(last)):
                found[x] = packed[np.uint64(column * _BINS) + np.uint64(levels[np.uint64(y), x])]
        for x in range(0, width, 16):
            word = simd.reinterpret(simd.load(found, x, 16), np.int32)
            a, b = simd.convert(word & 255, np.float32), simd.convert(word >> 8 & 255, np.float32)
            c, d = simd.convert(word >> 16 & 255, np.float32), simd.convert(word >> 24 & 255, np.float32)
            left = a + (b - a) * lower
            value = simd.convert(
                simd.rint(left + (c + (d - c) * lower - left) * simd.load(later, x, 16)), np.int32
            )
            if x + 16 <= width:
                simd.store(out, y * width + x, value)
            else:
                simd.store(tail, 0, value)
                for i in range(width - x):
                    out[y, x + i] = tail[i]


@kernel
def _interpolate_rows(
    levels: NDArray, curves: NDArray, tall: int, wide: int, out: NDArray, start: int, stop: int
) -> None:
    """For levels between the bins. Each row first blends the curves above and below it."""
    (down, across, _), width = curves.shape, levels.shape[1]
    line, half = np.zeros((across + 1) * _PITCH, np.float32), (wide + 1) // 2
    for y in range(start, stop):
        top, rest = divmod(max(2 * y - tall, 0), 2 * tall)
        for column in range(across + 1):
            above, below = top * across, min(top + 1, down - 1) * across
            for level in range(0, _BINS, 16):
                a = simd.load(curves, (above + min(column, across - 1)) * _BINS + level, 16)
                b = simd.load(curves, (below + min(column, across - 1)) * _BINS + level, 16)
                simd.store(line, column * _PITCH + level, a + (b - a) * (rest / (2 * tall)))
        for column in range(across):
            for x in range(column * wide + half * (column > 0), min(width, (column + 1) * wide + half)):
                value = levels[np.uint64(y), np.uint64(x)]
                at, later = (
                    column * _PITCH + np.int32(value),
                    max(2 * (x - column * wide) - wide, 0) * (0.5 / wide),
                )
                left = simd.load(line, at, 2)
                pair = left + (simd.load(line, at + _PITCH, 2) - left) * later
                out[np.uint64(y), np.uint64(x)] = pair[0] + (pair[1] - pair[0]) * (value - np.floor(value))


def blend_curves(levels: NDArray, curves: NDArray, tile: tuple[int, int]) -> NDArray:
    run, out = (
        _blend_rows if levels.dtype == np.uint8 else _interpolate_rows,
        np.empty_like(levels, order="C"),
    )
    run_bands(run, len(out), frozen(levels), frozen(curves), *tile, out, cost=levels.shape[1])
    return out
