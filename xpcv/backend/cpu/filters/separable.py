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
    rows_of_blocks,
    store_rounded,
)
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    border_index,
    extend_line,
    fetch_ahead,
    parity_of,
    round_up,
    to_cache_line,
)
from xpcv.backend.cpu.common.simd import Vector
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
        fetch_ahead(source, offsets[len(taps)] + span + x)
        fetch_ahead(source, offsets[len(taps)] + 2 * span + x)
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
    while near < far:
        a, b = _tap(values, offsets, near, x, taps), _tap(values, offsets, far, x, taps)
        if parity == 1:
            total += (a + b) * taps[np.uint64(near)]
        elif parity == -1:
            total += (a - b) * taps[np.uint64(near)]
        else:
            total += a * taps[np.uint64(near)] + b * taps[np.uint64(far)]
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
    margin: int,
    border: int,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Separable filters on pairs of rows: their sum, or one after another if `out` has room.

    Each has two `runs` of the taps, down and across. In long rows, blocks begin at the cache lines of `out`.
    """
    _, height, width, channels = shape
    span, terms, side = width * channels, len(runs) // 2, round_up(margin * channels)
    pairs, image_size = (height + 1) // 2, shape[0] * height * span
    apart, lead = len(out) > image_size, -(-to_cache_line(out) % BLOCK) if span > 16 * BLOCK else 0
    pitch = round_up(span + BLOCK) + 2 * side
    lines, offsets = np.zeros(2 * terms * pitch + BLOCK, taps.dtype), np.empty(len(taps), np.int64)
    origin, rows = (to_cache_line(lines) - lead) % 16 + side, np.empty(len(taps), np.int64)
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
                extend_line(lines, line, width, channels, margin, border)
                line += pitch
        for second in range(min(2, height - y)):
            to = (top + y + second) * span
            for first in range(lead, span, BLOCK):
                x = block_start(first, span)
                total = simd.splat(taps.dtype.type(0), BLOCK)
                for term in range(terms):
                    value = _weigh(lines, offsets, second * pitch + x, taps, _run(runs, 2 * term + 1))
                    total, at = value if apart else total + value, to + x + apart * term * image_size
                    if apart or term == terms - 1:
                        fetch_block(out, at + 2 * span)
                        store_rounded(out, at, total, span)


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
    plan = _plan(passes, places, np.float64 if stack.itemsize == 8 or out.itemsize == 8 else np.float32)
    arguments = rows_of_blocks(stack), stack.shape, *plan, INDEX_BORDERS.index(border), out.reshape(-1)
    cost = width * channels * (8 + len(plan[0])) / 16
    run_bands(_separable_rows, count * -(-height // 2), *arguments, cost=cost)
    return out


def correlate_separable(stack: NDArray, taps_y: _Taps, taps_x: _Taps, border: str, dtype: DType) -> NDArray:
    return filter_into(np.empty(stack.shape, dtype), stack, (taps_y, taps_x), border)


def correlate_terms(
    stack: NDArray, terms: tuple[tuple[_Taps, _Taps], ...], border: str, dtype: DType
) -> NDArray:
    return filter_into(np.empty(stack.shape, dtype), stack, sum(terms, ()), border)


def correlate_both_ways(
    stack: NDArray, smooth: _Taps, differ: _Taps, border: str, dtype: DType
) -> tuple[NDArray, NDArray]:
    out = filter_into(np.empty((2, *stack.shape), dtype), stack, (smooth, differ, differ, smooth), border)
    return out[0], out[1]
