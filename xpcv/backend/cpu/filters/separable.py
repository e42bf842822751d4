"""The kernel for separable filters."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    border_index,
    extend_line,
    fetch_ahead,
    filter_down,
    parity_of,
    round_up,
    rows_with_slack,
    store_part,
    to_cache_line,
    weigh,
)
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands


@helper
def filter_two_down(
    lines: NDArray, at: int, pitch: int, source: NDArray, span: int, offsets: NDArray, taps: NDArray
) -> None:
    """`filter_down` for two rows and an odd number of even taps. Each load serves both, which halves the
    traffic from the cache."""
    half, kind = len(taps) >> 1, taps.dtype
    for first in range(0, span, 16):
        x = min(first, span - 16)
        simd.prefetch(source, offsets[len(taps)] + span + x)
        simd.prefetch(source, offsets[len(taps)] + 2 * span + x)
        upper = simd.convert(simd.load(source, offsets[half] + x, 16), kind) * taps[half]
        lower = simd.convert(simd.load(source, offsets[half + 1] + x, 16), kind) * taps[half]
        near = simd.convert(simd.load(source, offsets[0] + x, 16), kind)
        beyond = simd.convert(simd.load(source, offsets[len(taps)] + x, 16), kind)
        for i in range(half):
            far = simd.convert(simd.load(source, offsets[np.uint64(2 * half - i)] + x, 16), kind)
            upper += (near + far) * taps[i]
            near = simd.convert(simd.load(source, offsets[np.uint64(i + 1)] + x, 16), kind)
            lower += (near + beyond) * taps[i]
            beyond = far
        simd.store(lines, at + x, upper)
        simd.store(lines, at + pitch + x, lower)


@helper
def store_rounded(out: NDArray, at: int, value: Vector, count: int) -> None:
    if out.itemsize <= 2:
        value = simd.rint(simd.minimum(simd.maximum(value, 0), 256**out.itemsize - 1))
    store_part(out, at, value, count)


@kernel
def _separable_rows(
    source: NDArray,
    shape: tuple[int, ...],
    taps_y: NDArray,
    parity_y: int,
    taps_x: NDArray,
    parity_x: int,
    border: int,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Filter pairs of rows start..stop of the whole batch."""
    _, height, width, channels = shape
    span, margin, pairs = width * channels, len(taps_x) // 2, (height + 1) // 2
    pitch = round_up(span) + 2 * round_up(margin * channels)
    lines = np.zeros(2 * pitch, taps_x.dtype)
    at = to_cache_line(lines) + round_up(margin * channels) - LANES
    down, across = np.empty(len(taps_y) + 1, np.int64), np.empty(len(taps_x), np.int64)
    for i in range(len(across)):
        across[i] = at + (i - margin) * channels
    together = parity_y == 1 and len(taps_y) & 1 == 1 and span >= 16
    for pair in range(start, stop):
        image, y = pair // pairs, pair % pairs * 2
        if together:
            for i in range(len(down)):
                down[i] = (image * height + border_index(y + i - len(taps_y) // 2, height, border)) * span
            filter_two_down(lines, at, pitch, source, span, down, taps_y)
        for second in range(min(2, height - y)):
            line, to = second * pitch, (image * height + y + second) * span
            if not together:
                filter_down(
                    lines, at + line, source, shape, (image, y + second), taps_y, parity_y, border, down
                )
            extend_line(lines, at + line, width, channels, margin, border)
            for x in range(0, span, LANES):
                fetch_ahead(out, to + span + x)
                store_rounded(out, to + x, weigh(lines, across, line + x, taps_x, parity_x), span - x)


@functools.lru_cache(maxsize=256)
def prepared_taps(taps: tuple[float, ...], dtype: DType) -> tuple[np.ndarray, int]:
    return frozen(np.array(taps, dtype)), parity_of(taps)


def correlate_separable(
    stack: NDArray, taps_y: tuple[float, ...], taps_x: tuple[float, ...], border: str, dtype: DType
) -> NDArray:
    count, height, width, channels = stack.shape
    out = np.empty(stack.shape, dtype)
    work = np.float64 if stack.itemsize == 8 or out.itemsize == 8 else np.float32
    taps = *prepared_taps(taps_y, work), *prepared_taps(taps_x, work)
    arguments = rows_with_slack(stack), stack.shape, *taps, INDEX_BORDERS.index(border), out.reshape(-1)
    run_bands(
        _separable_rows, count * -(-height // 2), *arguments, cost=width * channels * (2 + len(taps_y) / 8)
    )
    return out
