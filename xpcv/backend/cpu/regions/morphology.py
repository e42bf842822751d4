"""The kernel for erosion and dilation."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    NEAREST,
    copy_row,
    extend_line,
    round_up,
    rows_with_slack,
    store_part,
)
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands


@helper
def _pick(new: Vector, old: Vector, greatest: bool) -> Vector:
    return simd.where(new != new, new, simd.maximum(new, old) if greatest else simd.minimum(new, old))


@helper
def _grow(
    source: NDArray,
    rows: tuple[int, ...],
    lines: NDArray,
    extent: tuple[int, ...],
    span: int,
    greatest: bool,
    out: NDArray,
    to: int,
) -> None:
    """The extreme of two `rows` and of the line's copies at (first, last, step) `extent`."""
    for first in range(0, span, LANES):
        x = max(min(first, span - LANES), 0)
        value = _pick(simd.load(source, rows[0] + x, LANES), simd.load(source, rows[1] + x, LANES), greatest)
        at, last, step = extent
        while at <= last:
            value, at = _pick(simd.load(lines, at + x, LANES), value, greatest), at + step
        store_part(out, to + x, value, span - x)


@kernel
def _disc_rows(
    source: NDArray,
    shape: tuple[int, ...],
    growth: NDArray,
    greatest: bool,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Each pass widens the line and takes in the next two rows."""
    _, height, width, channels = shape
    span, margin = width * channels, growth.max() * channels
    pitch, passes = round_up(span + 2 * margin), max(1, len(growth) - (growth[-1] == 0))
    lines = np.zeros(2 * pitch, source.dtype)
    for row in range(start, stop):
        y, line, spare = row % height, margin, pitch + margin
        copy_row(lines, line, source, row * span, span)
        for i in range(passes):
            steps, apart = growth[i], min(i + 1, len(growth) - 1)
            rows = (row - min(apart, y)) * span, (row + min(apart, height - 1 - y)) * span
            extent = line - steps * channels, line + steps * channels, channels
            target, to = (out, row * span) if i == passes - 1 else (lines, spare)
            extend_line(lines, line, width, channels, steps, NEAREST)
            if greatest:  # as a constant, so that the loop holds one comparison
                _grow(source, rows, lines, extent, span, True, target, to)
            else:
                _grow(source, rows, lines, extent, span, False, target, to)
            line, spare = spare, line


def extreme_in_disc(stack: NDArray, growth: tuple[int, ...], greatest: bool) -> NDArray:
    out, (count, height, width, channels) = np.empty(stack.shape, stack.dtype), stack.shape
    arguments = rows_with_slack(stack), stack.shape, np.array(growth), greatest, out.reshape(-1)
    run_bands(_disc_rows, count * height, *arguments, cost=width * channels * len(growth) / 4)
    return out
