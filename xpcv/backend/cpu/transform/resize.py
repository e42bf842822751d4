"""The kernel for resizing and pyramids."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather, shuffle
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import LANES, round_up, rows_with_slack
from xpcv.backend.cpu.filters.separable import store_rounded
from xpcv.backend.threads import run_bands


@kernel
def _lay_out(columns: NDArray, across: NDArray, channels: int) -> tuple[NDArray, NDArray, NDArray, int]:
    """For each eight elements of a row of the result and each tap: the least place that they read, how far
    beyond that each does, and the weights. Also the farthest of all."""
    wanted, taps = columns.shape
    blocks = -(-wanted * channels // 8)
    bases, offsets = np.empty(blocks * taps, np.int32), np.empty(8 * blocks * taps, np.int32)
    weights, farthest, x, channel = np.empty(len(offsets), across.dtype), 0, 0, 0
    for element in range(8 * blocks):
        for tap in range(taps):
            at = (element // 8 * taps + tap) * 8 + element % 8
            offsets[at], weights[at] = columns[x, tap] * channels + channel, across[x, tap]
        if element + 1 < wanted * channels:
            x, channel = (x, channel + 1) if channel + 1 < channels else (x + 1, 0)
    for i in range(len(bases)):
        places = simd.load(offsets, 8 * i, 8)
        bases[i] = simd.least(places)
        simd.store(offsets, 8 * i, places - bases[i])
        farthest = max(farthest, simd.greatest(places) - bases[i])
    return bases, offsets, weights, farthest


@helper
def _weigh_across(
    line: NDArray, layout: tuple[NDArray, NDArray, NDArray, int], taps: int, done: NDArray
) -> None:
    """Unless the row shrinks by more than half, one or two loads hold all that eight elements need."""
    bases, offsets, weights, farthest = layout
    for block in range(len(bases) // taps):
        total = simd.splat(line.dtype.type(0), 8)
        for i in range(block * taps, block * taps + taps):
            base, order = bases[np.uint64(i)], simd.load(offsets, 8 * i, 8)
            if farthest < 8:
                values = shuffle(simd.load(line, base, 8), order)
            elif farthest < 16:
                low, high = simd.load(line, base, 8), simd.load(line, base + 8, 8)
                values = simd.where(order < 8, shuffle(low, order), shuffle(high, order))
            else:
                values = gather(line, base, offsets, 8 * i, 8, line.dtype)
            total += values * simd.load(weights, 8 * i, 8)
        simd.store(done, 8 * block, total)


@kernel
def _resample_rows(
    source: NDArray,
    shape: tuple[int, ...],
    rows: NDArray,
    down: NDArray,
    columns: NDArray,
    across: NDArray,
    layout: tuple[NDArray, NDArray, NDArray, int],
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    _, height, width, channels = shape
    span, wanted, zero = width * channels, out.shape[1], down.dtype.type(0)
    line, done = np.zeros(round_up(span), down.dtype), np.zeros(round_up(wanted), down.dtype)
    for row in range(start, stop):
        image, y = row // len(rows), row % len(rows)
        for x in range(0, span, LANES):
            at, total = max(min(x, span - LANES), 0), simd.splat(zero, LANES)
            for tap in range(rows.shape[1]):
                values = simd.load(source, (image * height + rows[y, tap]) * span + at, LANES)
                total += simd.convert(values, down.dtype) * down[y, tap]
            simd.store(line, at, total)
        if channels == 1 or layout[3] < 16:
            _weigh_across(line, layout, columns.shape[1], done)
        else:
            # Stores run from left to right, so each overwrites the spare lanes of the one before.
            for x in range(len(columns)):
                for channel in range(0, channels, 4):
                    pixel = simd.splat(zero, 4)
                    for tap in range(columns.shape[1]):
                        pixel += simd.load(line, columns[x, tap] * channels + channel, 4) * across[x, tap]
                    simd.store(done, x * channels + channel, pixel)
        for x in range(0, wanted, LANES):
            store_rounded(out[row], x, simd.load(done, x, LANES), wanted - x)


def resample(stack: NDArray, rows: tuple[NDArray, NDArray], columns: tuple[NDArray, NDArray]) -> NDArray:
    count, _, width, channels = stack.shape
    if width * channels >= 2**31:
        return NotImplemented
    (height, _), (wanted, taps) = rows[0].shape, columns[0].shape
    out, tables = np.empty((count, height, wanted, channels), stack.dtype), [*map(frozen, (*rows, *columns))]
    options = *tables, _lay_out(*tables[2:], channels), out.reshape(count * height, -1)
    cost = (width + wanted * taps / 2) * channels
    run_bands(_resample_rows, count * height, rows_with_slack(stack), stack.shape, *options, cost=cost)
    return out
