"""The kernel for histograms. Each band counts into a table of its own."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import item_bytes
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.cpu.common.rows import copy_row, round_up, with_slack
from xpcv.backend.threads import run_bands

_MAX_BINS_FOR_BANDS, _MAX_BINS_FOR_COPIES = 2**18, 2**10


@kernel
def _count_levels(source: NDArray, channels: int, start: int, stop: int) -> NDArray:
    """(C, levels) counts of up to four channels of uint8 or uint16, in groups of twelve values.

    Each byte of a group has a table, since neighbours are often equal and would wait for each other.
    """
    levels, own = 1 << 8 * item_bytes(source), item_bytes(source) == 1
    tables = np.zeros((12 if own else channels) * (levels + 16), np.uint32)
    whole = min(stop, len(source) // 12)
    for group in range(np.uint64(start), np.uint64(whole)):
        for i in range(12):
            table = (i if own else i % channels) * (levels + 16)
            tables[np.uint64(table) + np.uint64(source[np.uint64(12) * group + np.uint64(i)])] += np.uint32(1)
    for i in range(12 * whole, min(12 * stop, len(source))):
        tables[i % channels * (levels + 16) + source[i]] += np.uint32(1)
    counts = np.zeros((channels, levels), np.int64)
    for table in range(12 if own else channels):
        total, at = counts[table % channels], table * (levels + 16)
        for level in range(levels):
            total[level] += tables[np.uint64(at + level)]
    return counts


def count_levels(image: NDArray, channels: int) -> NDArray:
    first, *others = run_bands(_count_levels, -(-image.size // 12), flat(image), channels, cost=4)
    return sum(others, first)


@kernel
def _count_rows(
    source: NDArray,
    ranges: NDArray,
    bins: int,
    rows: NDArray,
    columns: NDArray,
    total: int,
    start: int,
    stop: int,
) -> NDArray:
    """A pixel's bins begin at its entry in `rows` plus that in `columns`. One more takes what is left out."""
    counts, span = np.zeros(total + 1, np.int64), len(source) // len(rows)
    line, slots = np.zeros(round_up(span), source.dtype), np.empty(round_up(span), np.int64)
    for row in range(start, stop):
        low, high = ranges[row * len(ranges) // len(rows)]
        copy_row(line, 0, source, row * span, span)
        for x in range(0, span, 16):
            simd.prefetch(source, (row + 1) * span + x)
            values = simd.convert(simd.load(line, x, 16), np.float64)
            level = simd.minimum(simd.maximum((values - low) * bins / (high - low), 0), bins - 1)
            slot = simd.convert(simd.convert(level, np.int32), np.int64) + simd.load(columns, x, 16)
            simd.store(slots, x, simd.where((values >= low) & (values <= high), slot + rows[row], total))
        for x in range(span):
            counts[np.uint64(slots[x])] += 1
    return counts[:total]


@functools.lru_cache(maxsize=8)
def _first_bins(
    shape: tuple[int, ...], bins: int, patch: tuple[int, int]
) -> tuple[NDArray, NDArray, tuple[int, ...]]:
    """The tables of `_count_rows`, and the shape of its counts. Small ones come in copies, for neighbours."""
    count, height, width, channels = shape
    grid = count, -(-height // patch[0]), -(-width // patch[1]), channels, bins
    total, cell, x = math.prod(grid), channels * bins, np.arange(width)[:, None]
    copies = 4 if total <= _MAX_BINS_FOR_COPIES else 1
    rows = (np.arange(count)[:, None] * grid[1] + np.arange(height) // patch[0]) * (grid[2] * cell)
    columns = x % copies * total + x // patch[1] * cell + np.arange(channels) * bins
    return flat(rows), with_slack(columns), (copies, *grid)


def count_bins(stack: NDArray, ranges: NDArray | None, bins: int, patch: tuple[int, int]) -> NDArray:
    _, height, width, channels = stack.shape
    if ranges is None and patch == (height, width) and channels <= 4:
        return np.array([count_levels(image, channels) for image in stack])[:, None, None]
    rows, columns, shape = _first_bins(stack.shape, bins, patch)
    total, ends = math.prod(shape), frozen(np.array([(0.0, bins)]) if ranges is None else ranges)
    cost = width * channels * (total <= _MAX_BINS_FOR_BANDS)
    first, *others = run_bands(
        _count_rows, len(rows), flat(stack), ends, bins, rows, columns, total, cost=cost
    )
    counts = sum(others, first).reshape(shape)
    return counts.sum(axis=0) if len(counts) > 1 else counts[0]
