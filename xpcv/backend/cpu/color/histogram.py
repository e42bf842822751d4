"""The kernel for histograms. Each band counts into a table of its own."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.cpu.common.rows import copy_row, round_up
from xpcv.backend.threads import run_bands

_MAX_BINS_FOR_BANDS = 2**18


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
    """A pixel's bins begin at its entry in `rows` plus that in `columns`."""
    counts, span = np.zeros(total, np.int64), len(columns)
    line, levels = np.zeros(round_up(span)), np.empty(round_up(span), np.int32)
    for row in range(start, stop):
        if len(ranges) == 0:
            for x in range(span):
                counts[np.uint64(rows[row] + columns[x] + np.int64(source[np.uint64(row * span + x)]))] += 1
            continue
        low, high = ranges[row * len(ranges) // len(rows)]
        copy_row(line, 0, source, row * span, span)
        for x in range(0, span, 8):
            values = simd.load(line, x, 8)
            level = simd.minimum(simd.maximum((values - low) * bins / (high - low), 0), bins - 1)
            simd.store(levels, x, simd.where((values >= low) & (values <= high), level, -1))
        for x in range(span):
            if levels[x] >= 0:
                counts[np.uint64(rows[row] + columns[x] + levels[x])] += 1
    return counts


def count_bins(stack: NDArray, ranges: NDArray | None, bins: int, patch: tuple[int, int]) -> NDArray:
    count, height, width, channels = stack.shape
    down, across = -(-height // patch[0]), -(-width // patch[1])
    total, cell = count * down * across * channels * bins, channels * bins
    rows = (np.arange(count)[:, None] * down + np.arange(height) // patch[0]) * (across * cell)
    columns = np.arange(width)[:, None] // patch[1] * cell + np.arange(channels) * bins
    options = (
        frozen(np.empty((0, 2)) if ranges is None else ranges),
        bins,
        rows.ravel(),
        columns.ravel(),
        total,
    )
    cost = columns.size * (total <= _MAX_BINS_FOR_BANDS)
    first, *others = run_bands(_count_rows, rows.size, flat(stack), *options, cost=cost)
    return sum(others, first).reshape(count, down, across, channels, bins)
