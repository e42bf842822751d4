"""The kernel for separable filters."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import (
    BLOCK,
    PAIR,
    block_start,
    fetch_block,
    fetch_lanes,
    first_block,
    rows_of_blocks,
    store_rounded,
)
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    border_index,
    parity_of,
    round_up,
    to_cache_line,
)
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.filters import stencil
from xpcv.backend.cpu.filters.pad import margin_moves, move_columns
from xpcv.backend.threads import run_bands

_Taps = tuple[float, ...]


@helper
def filter_two_down(
    lines: NDArray, at: int, pitch: int, source: NDArray, span: int, offsets: NDArray, taps: NDArray
) -> None:
    """`filter_down` for two rows and an odd number of even taps. Each load serves both, which halves the
    traffic from the cache. Rows have at least LANES elements."""
    half, kind = len(taps) >> 1, taps.dtype
    for first in range(0, span, PAIR):
        x = min(first, span - PAIR)
        fetch_lanes(source, offsets[len(taps)] + span + x, PAIR)
        fetch_lanes(source, offsets[len(taps)] + 2 * span + x, PAIR)
        upper = simd.convert(simd.load(source, offsets[half] + x, PAIR), kind) * taps[half]
        lower = simd.convert(simd.load(source, offsets[half + 1] + x, PAIR), kind) * taps[half]
        near = simd.convert(simd.load(source, offsets[0] + x, PAIR), kind)
        beyond = simd.convert(simd.load(source, offsets[len(taps)] + x, PAIR), kind)
        for i in range(half):
            far = simd.convert(simd.load(source, offsets[np.uint64(2 * half - i)] + x, PAIR), kind)
            upper += (near + far) * taps[i]
            near = simd.convert(simd.load(source, offsets[np.uint64(i + 1)] + x, PAIR), kind)
            lower += (near + beyond) * taps[i]
            beyond = far
        simd.store(lines, at + x, upper)
        simd.store(lines, at + pitch + x, lower)


@helper
def _tap(values: NDArray, offsets: NDArray, i: int, x: int, taps: NDArray) -> Vector:
    return simd.convert(simd.load(values, offsets[np.uint64(i)] + x, BLOCK), taps.dtype)


@helper
def _weigh(values: NDArray, offsets: NDArray, x: int, taps: NDArray, run: tuple[int, ...]) -> Vector:
    """The block Σ taps[i] · values[offsets[i] + x] over a `run` of (first, last, parity)."""
    near, far, parity = run
    if (far - near) & 1:
        total = simd.splat(taps.dtype.type(0), BLOCK)
    else:
        total = _tap(values, offsets, (near + far) >> 1, x, taps) * taps[np.uint64((near + far) >> 1)]
    while parity == 1 and near < far:  # in one loop for all, the products and sums would not fuse
        pair = _tap(values, offsets, near, x, taps) + _tap(values, offsets, far, x, taps)
        total += pair * taps[np.uint64(near)]
        near, far = near + 1, far - 1
    while near < far:
        a, b = _tap(values, offsets, near, x, taps), _tap(values, offsets, far, x, taps)
        total += (
            (a - b) * taps[np.uint64(near)]
            if parity
            else a * taps[np.uint64(near)] + b * taps[np.uint64(far)]
        )
        near, far = near + 1, far - 1
    return total


@helper
def _run(runs: NDArray, index: int) -> tuple[int, ...]:
    return runs[np.uint64(index), 0], runs[np.uint64(index), 1], runs[np.uint64(index), 2]


@kernel
def _separable_rows(
    source: NDArray,
    shape: tuple[int, ...],
    taps: NDArray,
    reaches: NDArray,
    runs: NDArray,
    moves: NDArray,
    border: int,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Separable filters on pairs of rows: their sum, or one after another if `out` has room.

    Each has two `runs` of the taps, down and across.
    """
    _, height, width, channels = shape
    span, terms, side = width * channels, len(runs) // 2, round_up(len(moves) // 2)
    pairs, image_size = (height + 1) // 2, shape[0] * height * span
    apart, lead = len(out) > image_size, first_block(out, span)
    pitch = round_up(span + BLOCK) + 2 * side
    lines, offsets = np.zeros(2 * (terms + 1) * pitch + BLOCK, taps.dtype), np.empty(len(taps), np.int64)
    origin, rows = (to_cache_line(lines) - lead) % 16 + side, np.empty(len(taps), np.int64)
    totals = origin + 2 * terms * pitch  # two lines, in turn, for the sum so far
    for term in range(terms):
        for i in range(runs[2 * term + 1, 0], runs[2 * term + 1, 1] + 1):
            offsets[i] = origin + 2 * term * pitch + reaches[i] * channels
    for pair in range(start, stop):
        top, y = pair // pairs * height, pair % pairs * 2
        for term in range(terms):
            (near, far, parity), line = _run(runs, 2 * term), origin + 2 * term * pitch
            together = parity == 1 and far - near > 2 and (far - near) & 1 == 0 and span >= LANES
            if together:
                for i in range(near, far + 2):
                    rows[i] = (top + border_index(y + reaches[near] + i - near, height, border)) * span
                filter_two_down(lines, line, pitch, source, span, rows[near:], taps[near : far + 1])
            for second in range(2):
                if not together:
                    for i in range(near, far + 1):
                        rows[i] = (top + border_index(y + second + reaches[i], height, border)) * span
                    for first in range(lead, span, BLOCK):
                        x = block_start(first, span)
                        fetch_block(source, rows[np.uint64(far)] + span + x)
                        simd.store(lines, line + x, _weigh(source, rows, x, taps, (near, far, parity)))
                move_columns(lines, line, moves, lines, line)
                line += pitch
        for second in range(min(2, height - y)):
            for term in range(terms):
                across, to = _run(runs, 2 * term + 1), (top + y + second) * span + apart * term * image_size
                adds, ends, total = (
                    term > 0 and not apart,
                    apart or term == terms - 1,
                    totals + term % 2 * pitch,
                )
                for first in range(lead, span, BLOCK):
                    x = block_start(first, span)
                    value = _weigh(lines, offsets, second * pitch + x, taps, across)
                    if adds:
                        value += simd.load(lines, 2 * totals + pitch - total + x, BLOCK)
                    if ends:
                        fetch_block(out, to + 2 * span + x)
                        store_rounded(out, to + x, value, span)
                    else:
                        simd.store(lines, total + x, value)


@functools.lru_cache(maxsize=256)
def prepared_taps(taps: tuple[float, ...], dtype: DType) -> tuple[np.ndarray, int]:
    return frozen(np.array(taps, dtype)), parity_of(taps)


@functools.lru_cache(maxsize=256)
def _plan(
    passes: tuple[_Taps, ...], places: tuple[tuple[int, ...], ...] | None, dtype: DType
) -> tuple[NDArray, NDArray, NDArray, int]:
    """`passes` are down and across in turn. Their taps lie about the pixel, or at `places`."""
    reaches = places or [range(-(len(taps) // 2), (len(taps) + 1) // 2) for taps in passes]
    ends = np.cumsum([len(taps) for taps in passes])
    runs = [(end - len(taps), end - 1, parity_of(taps)) for taps, end in zip(passes, ends, strict=True)]
    margin = max(abs(reach) for across in reaches[1::2] for reach in across)
    return (
        frozen(np.concatenate(passes), dtype),
        frozen(np.concatenate(reaches)),
        frozen(np.array(runs)),
        margin,
    )


def filter_into(
    out: NDArray,
    stack: NDArray,
    passes: tuple[_Taps, ...],
    border: str,
    places: tuple[tuple[int, ...], ...] | None = None,
) -> NDArray:
    count, height, width, channels = stack.shape
    *plan, margin = _plan(
        passes, places, np.float64 if stack.itemsize == 8 or out.itemsize == 8 else np.float32
    )
    arguments = (
        rows_of_blocks(stack),
        stack.shape,
        *plan,
        margin_moves(width, channels, (margin, margin), border),
        INDEX_BORDERS.index(border),
        out.reshape(-1),
    )
    cost = width * channels * (8 + len(plan[0])) / 16
    run_bands(_separable_rows, count * -(-height // 2), *arguments, cost=cost)
    return out


def correlate_separable(stack: NDArray, taps_y: _Taps, taps_x: _Taps, border: str, dtype: DType) -> NDArray:
    return filter_into(np.empty(stack.shape, dtype), stack, (taps_y, taps_x), border)


def correlate_terms(
    stack: NDArray, terms: tuple[tuple[_Taps, _Taps], ...], border: str, dtype: DType
) -> NDArray:
    out, taps = np.empty(stack.shape, dtype), terms[0][1]
    is_cross = len(taps) == 3 and taps[0] == taps[2] and terms == (((1,), taps), (taps, (1,)))
    if is_cross and stencil.fits(stack, dtype):
        return stencil.stencil_into(out, stack, taps, border)
    return filter_into(out, stack, sum(terms, ()), border)


def correlate_both_ways(
    stack: NDArray, smooth: _Taps, differ: _Taps, border: str, dtype: DType
) -> tuple[NDArray, NDArray]:
    is_small = smooth[2:] == smooth[:1] and differ == (differ[0], 0, -differ[0])
    if is_small and stencil.fits(stack, dtype):
        # Two blocks, since the allocator reuses none above 32 MB, and fresh memory is slower than this work.
        x, y = np.empty(stack.shape, dtype), np.empty(stack.shape, dtype)
        return stencil.stencil_into(x, stack, (*smooth[:2], differ[0]), border, y), y
    out = filter_into(np.empty((2, *stack.shape), dtype), stack, (smooth, differ, differ, smooth), border)
    return out[0], out[1]
