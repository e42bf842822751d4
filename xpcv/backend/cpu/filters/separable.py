"""Kernels for linear filters."""

import functools
from typing import Any

import numpy as np

from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.rows import (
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
    with_slack,
)
from xpcv.backend.threads import run_bands


@helper
def filter_two_down(lines: Any, at: int, pitch: int, source: Any, span: int, offsets: Any, taps: Any) -> None:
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
def store_rounded(out: Any, at: int, value: Any, count: int) -> None:
    if out.itemsize <= 2:
        value = simd.rint(simd.minimum(simd.maximum(value, 0), 256**out.itemsize - 1))
    store_part(out, at, value, count)


@kernel
def _separable_rows(
    source: Any,
    shape: Any,
    taps_y: Any,
    parity_y: int,
    taps_x: Any,
    parity_x: int,
    border: int,
    out: Any,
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
def prepared_taps(taps: tuple[float, ...], dtype: Any) -> tuple[np.ndarray, int]:
    return frozen(np.array(taps, dtype)), parity_of(taps)


def correlate_separable(stack: Any, taps_y: Any, taps_x: Any, border: str, dtype: Any) -> Any:
    count, height, width, channels = stack.shape
    out = np.empty(stack.shape, dtype)
    work = np.float64 if stack.itemsize == 8 or out.itemsize == 8 else np.float32
    taps = *prepared_taps(taps_y, work), *prepared_taps(taps_x, work)
    arguments = rows_with_slack(stack), stack.shape, *taps, INDEX_BORDERS.index(border), out.reshape(-1)
    run_bands(
        _separable_rows, count * -(-height // 2), *arguments, cost=width * channels * (2 + len(taps_y) / 8)
    )
    return out


@helper
def _add_lines(target: Any, to: int, a: Any, at: int, b: Any, other: int, count: int) -> None:
    """Whole vectors, in rising order; `b` may be of a narrower type."""
    for x in range(0, count, LANES):
        values = simd.convert(simd.load(b, other + x, LANES), target.dtype)
        simd.store(target, to + x, simd.load(a, at + x, LANES) + values)


@helper
def _add_row(lines: Any, to: int, at: int, source: Any, row: int, span: int) -> None:
    whole = span // LANES * LANES
    _add_lines(lines, to, lines, at, source, row, whole)
    for x in range(whole, span):
        lines[to + x] = lines[at + x] + source[row + x]


@kernel
def _mean_rows(
    source: Any, shape: Any, window: Any, border: int, one: Any, out: Any, start: int, stop: int
) -> None:
    """Nothing is subtracted, so NaN and huge values stay in their windows. Down, a window is the end of one
    block of rows and the start of the next (van Herk 1992); across, it is sums of 1, 2, 4... pixels."""
    _, height, width, channels = shape
    (rows, columns), span = window, width * channels
    pitch, margin, blocks = round_up(span), columns // 2 * channels, (height - 1) // rows + 1
    ends, line = np.zeros((rows + 2) * pitch, one.dtype), np.zeros(round_up(span + 2 * margin), one.dtype)
    total, nothing, head = np.zeros(pitch, one.dtype), rows * pitch, (rows + 1) * pitch
    for block in range(start, stop):
        first, top = block // blocks * height, block % blocks * rows
        for i in range(rows - 1, -1, -1):
            row = first + border_index(top + i - rows // 2, height, border)
            _add_row(ends, i * pitch, (i + 1) * pitch, source, row * span, span)
        for i in range(min(rows, height - top)):
            if i:
                row = first + border_index(top + i + (rows - 1) // 2, height, border)
                _add_row(ends, head, head if i > 1 else nothing, source, row * span, span)
            _add_lines(line, margin, ends, i * pitch, ends, head if i else nothing, span)
            extend_line(line, margin, width, channels, columns // 2, border)
            size, taken = 1, 0
            while 2 * size <= columns:
                if columns & size:
                    _add_lines(
                        total,
                        0,
                        total if taken else ends,
                        0 if taken else nothing,
                        line,
                        taken * channels,
                        span,
                    )
                    taken += size
                _add_lines(line, 0, line, 0, line, size * channels, span + (columns - 2 * size) * channels)
                size *= 2
            for x in range(0, span, LANES):
                value = simd.load(line, taken * channels + x, LANES) + simd.load(total, x, LANES)
                store_rounded(out, (first + top + i) * span + x, value * (1 / (rows * columns)), span - x)


def window_means(stack: Any, window: tuple[int, int], border: str, dtype: Any) -> Any:
    count, height, width, channels = stack.shape
    if sum(window) < 12 or window[0] > height:
        return NotImplemented
    out = np.empty(stack.shape, dtype)
    exact = stack.itemsize == 1 and out.itemsize < 8 and window[0] * window[1] <= 2**16  # in float32
    how = (
        window,
        INDEX_BORDERS.index(border),
        np.ones(1, np.float32 if exact else np.float64),
        out.reshape(-1),
    )
    blocks = count * -(-height // window[0])
    run_bands(_mean_rows, blocks, flat(stack), stack.shape, *how, cost=window[0] * width * channels)
    return out


@kernel
def _correlate_rows(source: Any, shape: Any, weights: Any, out: Any, start: int, stop: int) -> None:
    """A row's last vectors overlap those before them. If rows are shorter than that, `source` has slack."""
    _, height, width, channels = shape
    rows, span = height - weights.shape[0] + 1, (width - weights.shape[1] + 1) * channels
    for row in range(start, stop):
        corner = (row // rows * height + row % rows) * width * channels
        for first in range(0, span, 2 * LANES):
            x = max(min(first, span - 2 * LANES), 0)
            near = far = simd.splat(weights.dtype.type(0), LANES)
            for down in range(weights.shape[0]):
                for right in range(weights.shape[1]):
                    at = corner + (down * width + right) * channels + x
                    near += simd.load(source, at, LANES) * weights[down, right]
                    far += simd.load(source, at + LANES, LANES) * weights[down, right]
            store_part(out, row * span + x, near, span - x)
            store_part(out, row * span + x + LANES, far, span - x - LANES)


def correlate_valid(stack: Any, weights: Any) -> Any:
    count, height, width, channels = stack.shape
    out = np.empty(
        (count, height - weights.shape[0] + 1, width - weights.shape[1] + 1, channels), stack.dtype
    )
    span = out[0, 0].size
    arguments = (
        with_slack(stack) if span < 2 * LANES else flat(stack),
        stack.shape,
        frozen(weights),
        out.reshape(-1),
    )
    run_bands(_correlate_rows, count * out.shape[1], *arguments, cost=span * (1 + weights.size / 16))
    return out
