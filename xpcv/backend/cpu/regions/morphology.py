"""The kernel for erosion and dilation."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import REGISTER_BYTES, block_lanes, fetch_lanes, store_some
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.rows import NEAREST, extend_line, to_cache_line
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
    rim: int,
    greatest: bool,
    out: NDArray,
    to: int,
) -> None:
    """The extreme of two `rows` and of the line's copies in an `extent` of (middle, steps, step).

    Further than `rim` from its ends, the line is the third of the `rows`.
    """
    (middle, steps, step), lanes = extent, block_lanes(source)
    for first in range(0, span, lanes):
        x = max(min(first, span - lanes), 0)
        fetch_lanes(source, rows[1] + span + x, lanes)
        fetch_lanes(out, to + span + x, lanes)
        value = _pick(simd.load(source, rows[0] + x, lanes), simd.load(source, rows[1] + x, lanes), greatest)
        line, at = source, rows[2] + x
        if not rim <= x <= span - lanes - rim:
            line, at = lines, middle + x
        value = _pick(simd.load(line, at, lanes), value, greatest)
        apart = steps * step
        while apart:
            before, after = simd.load(line, at - apart, lanes), simd.load(line, at + apart, lanes)
            value, apart = _pick(_pick(before, after, greatest), value, greatest), apart - step
        store_some(out, to + x, value, span)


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
    (_, height, width, channels), lanes = shape, block_lanes(source)
    span, margin = width * channels, (growth.max() * channels // lanes + 1) * lanes
    pitch, passes = (span // lanes + 1) * lanes + 2 * margin, max(1, len(growth) - (growth[-1] == 0))
    lines = np.zeros(2 * pitch + lanes, source.dtype)
    origin = to_cache_line(lines) + margin
    for row in range(start, stop):
        y, line, spare, rim = row % height, origin, origin + pitch, growth[0] * channels
        for first in range(0, span, lanes):
            x = max(min(first, span - lanes), 0)
            if not 2 * rim + lanes <= x <= span - 2 * (rim + lanes):
                simd.store(lines, line + x, simd.load(source, row * span + x, lanes))
        for i in range(passes):
            steps, apart = growth[i], min(i + 1, len(growth) - 1)
            rows = (row - min(apart, y)) * span, (row + min(apart, height - 1 - y)) * span, row * span
            extent = line, steps, channels
            target, to = (out, row * span) if i == passes - 1 else (lines, spare)
            extend_line(lines, line, width, channels, steps, NEAREST)
            if greatest:  # as a constant, so that the loop holds one comparison
                _grow(source, rows, lines, extent, span, rim, True, target, to)
            else:
                _grow(source, rows, lines, extent, span, rim, False, target, to)
            line, spare, rim = spare, line, span


def extreme_in_disc(stack: NDArray, growth: tuple[int, ...], greatest: bool) -> NDArray:
    out, (count, height, width, channels) = np.empty(stack.shape, stack.dtype), stack.shape
    source, block = flat(stack), 4 * REGISTER_BYTES // stack.itemsize
    if width * channels < block:
        source = flat(np.concatenate([source, np.zeros(block, source.dtype)]))
    arguments = source, stack.shape, np.array(growth), greatest
    cost = width * channels * stack.itemsize * len(growth) / 32
    run_bands(_disc_rows, count * height, *arguments, out.reshape(-1).view(source.dtype), cost=cost)
    return out
