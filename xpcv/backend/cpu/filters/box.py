"""Kernels for the box filter: running sums for integers, and sums that subtract nothing for floats."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.borders import INDEX_BORDERS, extend
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import BLOCK, PAIR, accumulate, block_start, fetch_block, store_rounded
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.neighbours import load_around
from xpcv.backend.cpu.common.rows import border_index, round_up, to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.filters.pad import margin_moves, move_columns
from xpcv.backend.threads import run_bands

_REGISTER = PAIR // 2
_MAX_DIRECT_COLUMNS = 9


@helper
def _sum_along(line: NDArray, at: int, step: int, count: int) -> Vector:
    total = simd.load(line, at, BLOCK)
    while count > 1:
        at, count = at + step, count - 1
        total += simd.load(line, at, BLOCK)
    return total


@helper
def _add_row(lines: NDArray, to: int, at: int, source: NDArray, row: int, span: int) -> None:
    """Between two different lines."""
    for first in range(0, span, BLOCK):
        x = block_start(first, span)
        fetch_block(source, row + span + x)
        values = simd.convert(simd.load(source, row + x, BLOCK), lines.dtype)
        simd.store(lines, to + x, simd.load(lines, at + x, BLOCK) + values)


@helper
def _accumulate(lines: NDArray, to: int, at: int, count: int, channels: int) -> None:
    """The cumulative sums of each of up to four channels. They may wrap around."""
    before = simd.splat(lines.dtype.type(0), _REGISTER)
    for x in range(0, count, _REGISTER - _REGISTER % channels):
        values = simd.load(lines, at + x, _REGISTER)
        if channels <= 2:
            sums, before = accumulate(values, before, 1) if channels == 1 else accumulate(values, before, 2)
        else:
            sums, before = accumulate(values, before, 3) if channels == 3 else accumulate(values, before, 4)
        simd.store(lines, to + x, sums)


@kernel
def _running_means(
    source: NDArray,
    shape: tuple[int, ...],
    window: tuple[int, ...],
    moves: NDArray,
    border: int,
    divider: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """The sums have the type of `divider`, which is from `_divider`."""
    _, height, width, channels = shape
    (rows, columns), span = window, width * channels
    margin, pitch = round_up(columns * channels), round_up(span + 2 * columns * channels) + 4 * BLOCK
    lines = np.zeros(3 * pitch, divider.dtype)
    line = to_cache_line(lines) + margin
    spare, cumulative = line + pitch, line + 2 * pitch - margin + BLOCK
    magic, shift, half = divider[1], np.uint16(divider[0]), rows * columns // 2
    for row in range(start, stop):
        y, left = row % height, line - columns // 2 * channels
        if y == 0 or row == start:
            for x in range(0, span, BLOCK):
                simd.store(lines, line + x, simd.splat(lines.dtype.type(0), BLOCK))
                simd.store(lines, spare + x, simd.splat(lines.dtype.type(0), BLOCK))
            for i in range(rows):
                at = (row - y + border_index(y + i - rows // 2, height, border)) * span
                to = line if (rows - i) & 1 else spare
                _add_row(lines, to, line + spare - to, source, at, span)
        move_columns(lines, line, moves, lines, line)
        long = columns > _MAX_DIRECT_COLUMNS and channels <= 4
        if long:
            _accumulate(lines, cumulative, left, span + columns * channels, channels)
        new = (row - y + border_index(y + (rows + 1) // 2, height, border)) * span
        old = (row - y + border_index(y - rows // 2, height, border)) * span
        # The next row's sums are made on the way, so that memory works while this one's are summed across.
        for first in range(0, span, BLOCK):
            x = min(first, span - BLOCK)
            fetch_block(source, new + span + x)
            fetch_block(out, row * span + span + x)
            sums = simd.load(lines, line + x, BLOCK)
            sums += simd.convert(simd.load(source, new + x, BLOCK), lines.dtype)
            simd.store(lines, spare + x, sums - simd.convert(simd.load(source, old + x, BLOCK), lines.dtype))
            if long:
                at = cumulative + x - channels
                sums = simd.load(lines, at + columns * channels, BLOCK) - simd.load(lines, at, BLOCK)
            elif columns == 5 and channels in (1, 3):
                at = line + x
                a, b, c, d, e = (
                    load_around(lines, at, BLOCK, 1, 5)
                    if channels == 1
                    else load_around(lines, at, BLOCK, 3, 5)
                )
                sums = a + b + c + d + e
            else:
                sums = _sum_along(lines, left + x, channels, columns)
            if magic:
                # Loaded here, or LLVM forgets that the factors have 16 bits.
                factors = simd.convert(simd.convert(simd.load(divider, 1, BLOCK), np.uint16), np.uint32)
                product = simd.convert(simd.convert(sums + half, np.uint16), np.uint32) * factors
                simd.store(out, row * span + x, simd.convert(product >> 16, np.uint16) >> shift)
            else:
                mean = simd.convert(sums, np.float32) * (1 / (rows * columns))
                store_rounded(out, row * span + x, mean, BLOCK)
        line, spare = spare, line


@kernel
def _float_means(
    source: NDArray,
    shape: tuple[int, ...],
    window: tuple[int, ...],
    moves: NDArray,
    border: int,
    one: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Nothing is subtracted, so NaN and huge values stay in their windows. Down, a window is the end of one
    block of rows and the start of the next (van Herk 1992); across, it is √n sums of √n pixels."""
    _, height, width, channels = shape
    (rows, columns), span = window, width * channels
    pitch, blocks = round_up(span + 2 * columns * channels) + 2 * BLOCK, (height - 1) // rows + 1
    lines, part = np.zeros((rows + 6) * pitch, one.dtype), int(math.sqrt(columns))
    ends = to_cache_line(lines)
    nothing, heads, parts = ends + rows * pitch, ends + (rows + 1) * pitch, ends + (rows + 3) * pitch
    line = parts + pitch + round_up(columns * channels)
    left, rest = line - columns // 2 * channels, columns % part
    for block in range(start, stop):
        first, top = block // blocks * height, block % blocks * rows
        for i in range(rows - 1, -1, -1):
            row = first + border_index(top + i - rows // 2, height, border)
            _add_row(lines, ends + i * pitch, ends + (i + 1) * pitch, source, row * span, span)
        head = nothing
        for i in range(min(rows, height - top)):
            if i:
                row = first + border_index(top + i + (rows - 1) // 2, height, border)
                _add_row(lines, heads + i % 2 * pitch, head, source, row * span, span)
                head = heads + i % 2 * pitch
            for x in range(0, span, BLOCK):
                simd.store(lines, line + x, _sum_along(lines, head + x, ends + i * pitch - head, 2))
            move_columns(lines, line, moves, lines, line)
            for x in range(0, span + (columns - part) * channels, BLOCK):
                simd.store(lines, parts + x, _sum_along(lines, left + x, channels, part))
            for begin in range(0, span, BLOCK):
                x = block_start(begin, span)
                fetch_block(out, (first + top + i + 1) * span + x)
                sums = _sum_along(lines, parts + x, part * channels, columns // part)
                if rest:
                    sums += _sum_along(lines, left + x + (columns - rest) * channels, channels, rest)
                store_rounded(out, (first + top + i) * span + x, sums / (rows * columns), BLOCK)


@functools.lru_cache(maxsize=64)
def _divider(area: int, dtype: type, rounds: bool) -> NDArray:
    """A shift, beyond 16 bits, and a block of the factor that divide any sum of bytes exactly; or zeros."""
    shift = area.bit_length() - 1
    factor = -(-(2 ** (16 + shift)) // area)
    exact = (factor * area - 2 ** (16 + shift)) * 256 * area < 2 ** (16 + shift)
    usable = rounds and dtype is np.uint16 and exact and area % 2 and 1 < area < 256
    return frozen(np.array([shift, *[factor] * BLOCK] if usable else [0] * (BLOCK + 1), dtype))


def window_means(stack: NDArray, window: tuple[int, int], border: str, dtype: DType) -> NDArray:
    count, height, width, channels = stack.shape
    span, area, out = width * channels, window[0] * window[1], np.empty(stack.shape, dtype)
    moves = margin_moves(width, channels, (window[1] // 2,) * 2, border)
    arguments = flat(stack), stack.shape, window, moves, INDEX_BORDERS.index(border)
    # Small windows are as quick as separable filters, which round their many halves as other back ends do.
    if sum(window) < 12 and (stack.dtype.kind == "f" or area % 2 == 0):
        return NotImplemented
    if span < BLOCK:
        left = window[1] // 2
        wide = window_means(
            np.asarray(extend(stack, (0, 0), (left, left + BLOCK), border)), window, border, dtype
        )
        return wide if wide is NotImplemented else wide[:, :, left : left + width].copy()
    if stack.dtype.kind == "u" and out.itemsize <= 4 and (greatest := area << 8 * stack.itemsize) <= 2**31:
        short = greatest <= 2**16 and window[1] <= _MAX_DIRECT_COLUMNS
        sums = _divider(area, np.uint16 if short else np.int32, out.dtype.kind == "u")
        run_bands(_running_means, count * height, *arguments, sums, out.reshape(-1), cost=span / 4)
    elif window[0] > height:
        return NotImplemented
    else:
        one = np.ones(1, np.float32 if stack.dtype == out.dtype == np.float32 else np.float64)
        blocks = count * -(-height // window[0])
        run_bands(_float_means, blocks, *arguments, one, out.reshape(-1), cost=window[0] * span / 2)
    return out
