"""The kernel for the box filter."""

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    border_index,
    extend_line,
    round_up,
)
from xpcv.backend.cpu.filters.separable import store_rounded
from xpcv.backend.threads import run_bands


@helper
def _add_lines(target: NDArray, to: int, a: NDArray, at: int, b: NDArray, other: int, count: int) -> None:
    """Whole vectors, in rising order; `b` may be of a narrower type."""
    for x in range(0, count, LANES):
        values = simd.convert(simd.load(b, other + x, LANES), target.dtype)
        simd.store(target, to + x, simd.load(a, at + x, LANES) + values)


@helper
def _add_row(lines: NDArray, to: int, at: int, source: NDArray, row: int, span: int) -> None:
    whole = span // LANES * LANES
    _add_lines(lines, to, lines, at, source, row, whole)
    for x in range(whole, span):
        lines[to + x] = lines[at + x] + source[row + x]


@kernel
def _mean_rows(
    source: NDArray,
    shape: tuple[int, ...],
    window: tuple[int, ...],
    border: int,
    one: NDArray,
    out: NDArray,
    start: int,
    stop: int,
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


def window_means(stack: NDArray, window: tuple[int, int], border: str, dtype: DType) -> NDArray:
    count, height, width, channels = stack.shape
    if sum(window) < 12 or window[0] > height:
        return NotImplemented
    out = np.empty(stack.shape, dtype)
    exact = stack.itemsize == 1 and out.itemsize < 8 and window[0] * window[1] <= 2**16  # in float32
    options = (
        window,
        INDEX_BORDERS.index(border),
        np.ones(1, np.float32 if exact else np.float64),
        out.reshape(-1),
    )
    blocks = count * -(-height // window[0])
    run_bands(_mean_rows, blocks, flat(stack), stack.shape, *options, cost=window[0] * width * channels)
    return out
