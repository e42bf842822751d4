"""Kernels for histograms of oriented gradients."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.rows import MIRROR, border_index, copy_row, extend_line, round_up, to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.features.angles import turns
from xpcv.backend.threads import run_bands


@helper
def _load_channels(
    lines: NDArray[np.float32],
    at: int,
    pitch: int,
    source: NDArray[np.generic],
    row: int,
    width: int,
    channels: int,
) -> None:
    if channels == 1:
        copy_row(lines, at, source, row * width, width)
    else:
        for x in range(0, width - 7, 8):
            pixels = simd.load(source, 3 * (row * width + x), 24)
            simd.store(lines, at + x, simd.strided(pixels, 0, 3))
            simd.store(lines, at + pitch + x, simd.strided(pixels, 1, 3))
            simd.store(lines, at + 2 * pitch + x, simd.strided(pixels, 2, 3))
        for x in range(width & -8, width):
            for channel in range(3):
                lines[at + channel * pitch + x] = source[3 * (row * width + x) + channel]
    for channel in range(channels):
        extend_line(lines, at + channel * pitch, width, 1, 1, MIRROR)


@helper
def _strongest_gradient(
    lines: NDArray[np.float32], rows: tuple[int, int, int], x: int, pitch: int, channels: int, tie: float
) -> tuple[Vector, Vector, Vector]:
    above, middle, below = rows
    dx = dy = best = simd.splat(np.float32(0), 16)
    for at in range(x, x + channels * pitch, pitch):
        across = simd.load(lines, middle + at + 1, 16) - simd.load(lines, middle + at - 1, 16)
        down = simd.load(lines, below + at, 16) - simd.load(lines, above + at, 16)
        square = across * across + down * down
        leads = (square > best * tie) & (square < np.inf)
        dx, dy, best = (
            simd.where(leads, across, dx),
            simd.where(leads, down, dy),
            simd.where(leads, square, best),
        )
    return dx, dy, best


@kernel
def _cell_rows(
    source: NDArray[np.generic],
    shape: tuple[int, ...],
    cell: int,
    bins: int,
    signed: bool,
    tie: float,
    out: NDArray[np.float32],
    start: int,
    stop: int,
) -> None:
    """Work through the strips between rows of cell centres.

    A pixel adds one vector to the gap between four centres that it lies in: its shares for (this bin, the
    next) × (left, right) × (up, down). At the end of a strip the gaps are shared out among their cells.
    """
    _, height, width, channels = shape
    rows, columns, pitch = height // cell, width // cell, round_up(width) + 16
    used = columns * cell
    lines, held = np.zeros(10 * pitch, np.float32), np.full(3, -1)
    first_line = to_cache_line(lines) + 16
    gaps = np.zeros((columns + 1) * bins * 8 + 16, np.float32)
    base, carried = to_cache_line(gaps), np.zeros(columns * bins, np.float32)
    parts, index = np.empty(2 * pitch, np.float32), np.empty(pitch, np.int32)
    gap_of, sideways = np.zeros(pitch, np.int32), np.empty((used, 8), np.float32)
    for x in range(used):
        gap_of[x] = base + (2 * x + 1 + cell) // (2 * cell) * bins * 8
        right = np.float32((2 * x + 1 + cell) % (2 * cell) / (2 * cell))
        for lane in range(8):
            sideways[x, lane] = right if lane & 2 else 1 - right
    lanes = simd.load(np.arange(8), 0, 8)
    is_lower, is_next = simd.convert(lanes & 1, np.float32), simd.convert(lanes >> 2, np.float32)

    for image in range(start // rows, (stop - 1) // rows + 1):
        first, last = max(start - image * rows, 0), min(stop - image * rows, rows)
        for strip in range(first, last + 1):
            top = strip * cell - (cell + 1) // 2
            for y in range(max(top, 0), min(top + cell, rows * cell)):
                near = border_index(y - 1, height, MIRROR), y, border_index(y + 1, height, MIRROR)
                for row in near:
                    if held[row % 3] != image * height + row:
                        held[row % 3] = image * height + row
                        at = first_line + row % 3 * 3 * pitch
                        _load_channels(lines, at, pitch, source, held[row % 3], width, channels)
                slots = near[0] % 3 * 3 * pitch, y % 3 * 3 * pitch, near[2] % 3 * 3 * pitch
                for x in range(0, used, 16):
                    dx, dy, square = _strongest_gradient(lines, slots, first_line + x, pitch, channels, tie)
                    position = turns(dx, dy) * (1 if signed else 2)
                    position = (position - simd.floor(position)) * bins - 0.5
                    magnitude, whole = simd.sqrt(square) * 0.5, simd.floor(position)
                    simd.store(parts, x, magnitude)
                    simd.store(parts, pitch + x, magnitude * (position - whole))
                    whole = simd.convert(simd.where(whole < 0, bins - 1, whole), np.int32)
                    simd.store(index, x, simd.load(gap_of, x, 16) + whole * 8)
                down = (2 * y + 1 + cell) % (2 * cell) / (2 * cell)
                upright = is_lower * down + (1 - is_lower) * (1 - down)
                of_whole, of_later = upright * (1 - is_next), upright * (is_next * 2 - 1)
                for x in range(used):
                    shares = of_whole * parts[np.uint64(x)] + of_later * parts[np.uint64(pitch + x)]
                    at = index[np.uint64(x)]
                    simd.store(gaps, at, simd.load(gaps, at, 8) + shares * simd.load(sideways, 8 * x, 8))

            for column in range(columns):
                left = base + column * bins * 8
                right, earlier = left + bins * 8, 8 * bins - 4
                for slot in range(bins):
                    pair = simd.load(gaps, right + 8 * slot, 2) + simd.load(gaps, right + earlier, 2)
                    pair += simd.load(gaps, left + 8 * slot + 2, 2) + simd.load(gaps, left + earlier + 2, 2)
                    at, earlier = column * bins + slot, 8 * slot + 4
                    if strip > first:
                        total = max(carried[np.uint64(at)] + pair[0], np.float32(0))
                        out[np.uint64((image * rows + strip - 1) * columns * bins + at)] = total
                    carried[np.uint64(at)] = pair[1]
            gaps[:] = 0


def cell_histograms(stack: NDArray, cell: int, bins: int, signed: bool, tie: float) -> NDArray[np.float32]:
    count, height, width, _ = stack.shape
    out = np.empty((count, height // cell, width // cell, bins), np.float32)
    arguments = flat(stack), stack.shape, cell, bins, signed, tie, out.reshape(-1)
    run_bands(_cell_rows, count * out.shape[1], *arguments, cost=3 * cell * width)
    return out


@kernel
def _block_rows(
    cells: NDArray[np.float32],
    shape: tuple[int, ...],
    block: int,
    clip: float,
    out: NDArray[np.float32],
    start: int,
    stop: int,
) -> None:
    _, height, width, bins = shape
    rows, columns, run = height - block + 1, width - block + 1, block * bins
    size = block * run
    values = np.zeros(columns * (size + 8), np.float32)
    whole = (size + 7) & -8
    for row in range(start, stop):
        # Gathering a whole row first keeps its stores clear of the loads that follow.
        for y in range(block):
            for x in range(columns):
                source = ((row // rows * height + row % rows + y) * width + x) * bins
                for i in range(run):
                    values[np.uint64(x * whole + y * run + i)] = cells[np.uint64(source + i)]
        for x in range(columns):
            squares = clipped = simd.splat(np.float32(0), 8)
            for at in range(x * whole, (x + 1) * whole, 8):
                squares += simd.load(values, at, 8) * simd.load(values, at, 8)
            top = np.float32(clip) * np.sqrt(simd.total(squares))
            for at in range(x * whole, (x + 1) * whole, 8):
                value = simd.minimum(simd.load(values, at, 8), top)
                clipped += value * value
            length = np.sqrt(simd.total(clipped))
            gain, target = np.float32(1) / length if length > 0 else np.float32(1), (row * columns + x) * size
            for i in range(0, size - 7, 8):
                simd.store(out, target + i, simd.minimum(simd.load(values, x * whole + i, 8), top) * gain)
            for i in range(size & -8, size):
                out[np.uint64(target + i)] = min(values[np.uint64(x * whole + i)], top) * gain


def normalize_blocks(cells: NDArray[np.float32], block: int, clip: float) -> NDArray[np.float32]:
    count, height, width, bins = cells.shape
    out = np.empty((count, height - block + 1, width - block + 1, block * block * bins), np.float32)
    arguments = flat(cells), cells.shape, block, clip, out.reshape(-1)
    run_bands(_block_rows, count * out.shape[1], *arguments, cost=out[0, 0].size)
    return out
