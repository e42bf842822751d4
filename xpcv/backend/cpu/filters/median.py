"""Kernels for the median: written-out networks for 3×3 and 5×5, counts for large windows of bytes, and a
network from a table for the rest."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv.backend import borders
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import PAIR, REGISTER_BYTES, is_integer, item_bytes
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import LANES, border_index, store_part, to_cache_line, with_slack
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.common.sorting import load_sorted, merge
from xpcv.backend.cpu.common.streams import stream
from xpcv.backend.cpu.filters.pad import column_moves, move_columns
from xpcv.backend.plans import decline_plan
from xpcv.backend.threads import run_bands

_MAX_NETWORK_INPUTS, _MIN_COUNTED_INPUTS = 2601, 64
_SHORT_BLOCK, _BLOCK, _STRIP = 6, 16, 512
# From `256 - value` on, this has a 1 for each level that `value` does not exceed.
_RISE = (np.arange(512) >= 256).astype(np.int8)


@helper
def _middle(a: Vector, b: Vector, c: Vector) -> Vector:
    return simd.maximum(simd.minimum(a, b), simd.minimum(simd.maximum(a, b), c))


@helper
def _middle_of_nine(a: tuple[Vector, ...], b: tuple[Vector, ...], c: tuple[Vector, ...]) -> Vector:
    """Of three sorted rows. The work on `a` and `b` alone is done once if two windows share them."""
    low, high = simd.maximum(simd.maximum(a[0], b[0]), c[0]), simd.minimum(simd.minimum(a[2], b[2]), c[2])
    return _middle(low, _middle(a[1], b[1], c[1]), high)


@helper
def _has_nan(source: NDArray, start: int, count: int) -> bool:
    found = False
    for i in range(0 if is_integer(source) else count):
        found |= source[np.uint64(start + i)] != source[np.uint64(start + i)]
    return found


@helper
def _sorted_at(source: NDArray, left: int, middle: int, right: int) -> tuple[Vector, ...]:
    a, b, c = simd.load(source, left, 1), simd.load(source, middle, 1), simd.load(source, right, 1)
    return simd.minimum(simd.minimum(a, b), c), _middle(a, b, c), simd.maximum(simd.maximum(a, b), c)


@kernel
def _median_3x3(
    source: NDArray, shape: tuple[int, ...], border: int, out: NDArray, start: int, stop: int
) -> bool:
    """This and `_median_5x5` go by blocks of rows. They return whether there is a NaN, which defeats them."""
    _, height, width, channels = shape
    pitch, span, lanes = width * channels, (width - 2) * channels, REGISTER_BYTES // item_bytes(source)
    rows, blocks = np.empty(_SHORT_BLOCK + 2, np.int64), (height - 1) // _SHORT_BLOCK + 1
    before, beyond = border_index(-1, width, border) * channels, border_index(width, width, border) * channels
    for block in range(start, stop):
        image, top = block // blocks, block % blocks * _SHORT_BLOCK
        for i in range(_SHORT_BLOCK + 2):
            rows[i] = (image * height + border_index(top + i - 1, height, border)) * pitch
        # Loads that straddle cache lines are slow.
        for first in range((to_cache_line(source) - rows[1] - channels) % lanes - lanes, span, lanes):
            x = max(min(first, span - lanes), 0)
            a, b = (
                load_sorted(source, rows[0] + x, channels, 3),
                load_sorted(source, rows[1] + x, channels, 3),
            )
            for y in range(0, _SHORT_BLOCK, 2):
                c = load_sorted(source, rows[y + 2] + x, channels, 3)
                d = load_sorted(source, rows[y + 3] + x, channels, 3)
                stream(source, rows[y + 2] + x, 1)
                stream(source, rows[y + 3] + x, 1)
                above, below = _middle_of_nine(b, c, a), _middle_of_nine(b, c, d)
                if top + y < height:
                    simd.store(out, rows[y + 1] + channels + x, above)
                if top + y + 1 < height:
                    simd.store(out, rows[y + 2] + channels + x, below)
                a, b = c, d
        for side in range(2 * channels):
            x = (side >> 1) + (side & 1) * (pitch - channels)
            left, right = (x - channels, beyond + (side >> 1)) if side & 1 else (before + x, x + channels)
            u = _sorted_at(source, rows[0] + left, rows[0] + x, rows[0] + right)
            v = _sorted_at(source, rows[1] + left, rows[1] + x, rows[1] + right)
            for y in range(min(_SHORT_BLOCK, height - top)):
                w = _sorted_at(source, rows[y + 2] + left, rows[y + 2] + x, rows[y + 2] + right)
                simd.store(out, rows[y + 1] + x, _middle_of_nine(u, v, w))
                u, v = v, w
        if _has_nan(source, rows[1], min(_SHORT_BLOCK, height - top) * pitch):
            return True
    return False


@kernel
def _median_5x5(
    source: NDArray, shape: tuple[int, ...], border: int, out: NDArray, start: int, stop: int
) -> bool:
    """Walks down blocks two rows at a time, so that windows share sorted and merged rows (Adams 2021).

    It leaves out the columns whose windows cross a side.
    """
    _, height, width, channels = shape
    pitch, span, lanes = width * channels, (width - 4) * channels, REGISTER_BYTES // item_bytes(source)
    rows, blocks = np.empty(_BLOCK + 4, np.int64), (height - 1) // _BLOCK + 1
    for block in range(start, stop):
        image, top = block // blocks, block % blocks * _BLOCK
        count = min(_BLOCK, height - top)
        for i in range(len(rows)):
            rows[i] = (image * height + border_index(top + i - 2, height, border)) * pitch
        for first in range(0, span, lanes):
            x = min(first, span - lanes)
            above, later = (
                load_sorted(source, rows[0] + x, channels, 5),
                load_sorted(source, rows[2] + x, channels, 5),
            )
            upper = merge(load_sorted(source, rows[1] + x, channels, 5), later)
            fourth = load_sorted(source, rows[3] + x, channels, 5)
            for y in range(0, count, 2):
                fifth, to = (
                    load_sorted(source, rows[np.uint64(y + 4)] + x, channels, 5),
                    rows[np.uint64(y + 2)] + 2 * channels + x,
                )
                lower = merge(fourth, fifth)
                shared = merge(upper, lower)[7:13]  # no other of these twenty can be the median
                # The processor cannot follow so many rows at once, so the next block is fetched in order.
                ahead = rows[2] + _BLOCK * (pitch + first) + y * lanes
                for line in range(REGISTER_BYTES // 32):
                    simd.prefetch(source, ahead + 2 * pitch + line * lanes)
                    simd.prefetch(out, ahead + line * lanes)
                simd.store(out, to, merge(shared, above)[5])
                if y + 1 < count:
                    fourth = load_sorted(source, rows[np.uint64(y + 5)] + x, channels, 5)
                    simd.store(out, to + pitch, merge(shared, fourth)[5])
                above, later, upper = later, fifth, lower
        if _has_nan(source, rows[2], count * pitch):
            return True
    return False


@kernel
def _move_rows(source: NDArray, moves: NDArray, out: NDArray, rows: int) -> None:
    pitch, out_pitch = len(source) // rows, len(out) // rows
    for row in range(rows):
        move_columns(source, row * pitch, moves, out, row * out_pitch)


@functools.lru_cache(maxsize=32)
def _side_moves(width: int, channels: int, extent: int, border: str) -> tuple[NDArray, NDArray]:
    """How the columns that the sides' windows cover go into a narrow image, and how its medians come back."""
    ends, own = np.arange(-extent, 2 * extent), np.arange(extent)
    there = borders.border_index(np.r_[ends, width - extent + ends], width, border)
    back = np.r_[own, width - extent + own], np.r_[extent + own, 4 * extent + own]
    return column_moves(np.arange(6 * extent), there, channels), column_moves(*back, channels)


def _small_median(stack: NDArray, side: int, border: str) -> NDArray | None:
    """None for NaN. For 5×5 the sides are filtered apart, in one narrow image, which spares padding."""
    (count, height, width, channels), source = stack.shape, flat(stack)
    run, rows = (_median_3x3, _SHORT_BLOCK) if side == 3 else (_median_5x5, _BLOCK)
    items, out, edge = count * -(-height // rows), np.empty_like(source), borders.INDEX_BORDERS.index(border)
    if any(run_bands(run, items, source, stack.shape, edge, out, cost=out.nbytes / items * side / 32)):
        return None
    if side == 3:
        return out.reshape(stack.shape)
    decline_plan()
    there, back = _side_moves(width, channels, side // 2, border)
    narrow = max(3 * (side - 1), side + REGISTER_BYTES // (channels * stack.itemsize))
    sides = np.zeros((2, count * height * narrow * channels), stack.dtype)
    _move_rows(source, there, sides[0], count * height)
    run(frozen(sides[0]), (count, height, narrow, channels), edge, sides[1], 0, items)
    _move_rows(frozen(sides[1]), back, out, count * height)
    return out.reshape(stack.shape)


@helper
def _below(value: int, level: int) -> Vector:
    return simd.load(_RISE, 256 - value + level, 64)


@kernel
def _median_by_counts(
    source: NDArray, shape: tuple[int, ...], window: tuple[int, ...], out: NDArray, start: int, stop: int
) -> None:
    """Each column counts its values up to every level, in time that the window does not affect (Perreault and
    Hébert 2007). The median is the number of levels whose count is within the rank."""
    _, height, width, channels = shape
    rows, columns, rank = height - window[0] + 1, width - window[1] + 1, window[0] * window[1] // 2
    counts, total = np.zeros((_STRIP + window[1]) * 256, np.int8), np.zeros(256, np.int16)
    for strip in range(-(-columns // _STRIP) * channels):
        left, channel = strip // channels * _STRIP, strip % channels
        extent = min(_STRIP, columns - left) + window[1] - 1
        for row in range(start, stop):
            at = ((row + row // rows * (window[0] - 1)) * width + left) * channels + channel
            fresh = row == start or row % rows == 0
            if fresh:
                counts[:] = 0
            for y in range(0 if fresh else window[0] - 1, window[0]):
                for x in range(extent):
                    entering = source[np.uint64(at + (y * width + x) * channels)]
                    leaving = 256 if fresh else source[np.uint64(at + (x - width) * channels)]
                    for level in range(0, 256, 64):
                        change = _below(entering, level) - _below(leaving, level)
                        simd.store(
                            counts,
                            256 * x + 256 + level,
                            simd.load(counts, 256 * x + 256 + level, 64) + change,
                        )
            total[:] = 0
            for x in range(1, extent + 1):
                gone, within = 256 * max(x - window[1], 0), simd.splat(np.int16(0), PAIR)
                for level in range(0, 256, PAIR):
                    step = simd.load(counts, 256 * x + level, PAIR) - simd.load(counts, gone + level, PAIR)
                    sums = simd.load(total, level, PAIR) + simd.convert(step, np.int16)
                    simd.store(total, level, sums)
                    within += simd.convert(sums <= rank, np.int16)
                if x >= window[1]:
                    out[np.uint64((row * columns + left + x - window[1]) * channels + channel)] = simd.total(
                        within
                    )


@functools.lru_cache(maxsize=16)
def _median_network(size: int) -> np.ndarray:
    """The exchanges of Batcher's merge sort that the middle output depends on."""
    exchanges = []
    for merged in (2**level for level in range((size - 1).bit_length())):
        for gap in (merged >> level for level in range(merged.bit_length())):
            for block in range(gap % merged, size - gap, 2 * gap):
                pairs = ((i, i + gap) for i in range(block, min(block + gap, size - gap)))
                exchanges += [(a, b) for a, b in pairs if a // (2 * merged) == b // (2 * merged)]
    needed, kept = {size // 2}, []
    for exchange in reversed(exchanges):
        if not needed.isdisjoint(exchange):
            needed.update(exchange)
            kept.append(exchange)
    return frozen(np.array(kept[::-1], np.int32).reshape(-1, 2))


@kernel
def _median_rows(
    source: NDArray,
    shape: tuple[int, ...],
    window: tuple[int, ...],
    network: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    _, height, width, channels = shape
    rows, span = height - window[0] + 1, (width - window[1] + 1) * channels
    size, wide = window[0] * window[1], 2 * LANES
    wires = np.empty((size + 1) * wide, source.dtype)
    base = to_cache_line(wires)
    for row in range(start, stop):
        corner = (row // rows * height + row % rows) * width * channels
        for x in range(0, span, wide):
            spoilt = simd.load(source, corner + x, 64)
            for down in range(window[0]):
                for right in range(window[1]):
                    value = simd.load(source, corner + (down * width + right) * channels + x, 64)
                    spoilt = simd.where(value != value, value, spoilt)
                    simd.store(wires, base + (down * window[1] + right) * wide, value)
            for i in range(len(network)):
                low, high = base + network[i, 0] * wide, base + network[i, 1] * wide
                a, b = simd.load(wires, low, 64), simd.load(wires, high, 64)
                simd.store(wires, low, simd.minimum(a, b))
                simd.store(wires, high, simd.maximum(a, b))
            middle = base + size // 2 * wide
            simd.store(wires, middle, simd.where(spoilt != spoilt, spoilt, simd.load(wires, middle, 64)))
            for half in (0, LANES):
                store_part(
                    out, row * span + x + half, simd.load(wires, middle + half, LANES), span - x - half
                )


def window_medians(stack: NDArray, window: tuple[int, int], border: str) -> NDArray:
    size, span = window[0] * window[1], stack.shape[2] * stack.shape[3]
    small = window in ((3, 3), (5, 5)) and stack[0, 0, 4:].nbytes >= REGISTER_BYTES
    if small and (found := _small_median(stack, window[0], border)) is not None:
        return found
    counted = stack.dtype == np.uint8 and size >= _MIN_COUNTED_INPUTS and window[0] < 128
    if size > _MAX_NETWORK_INPUTS and not counted:
        return NotImplemented
    padded = np.asarray(borders.extend(stack, borders.margins(window[0]), borders.margins(window[1]), border))
    out, rows = np.empty(stack.shape, stack.dtype), len(stack) * stack.shape[1]
    if counted:
        run_bands(
            _median_by_counts, rows, flat(padded), padded.shape, window, out.reshape(-1), cost=16 * span
        )
    else:
        network = _median_network(size)
        arguments = with_slack(padded), padded.shape, window, network, out.reshape(-1)
        run_bands(_median_rows, rows, *arguments, cost=span * (1 + len(network) / 16))
    return out
