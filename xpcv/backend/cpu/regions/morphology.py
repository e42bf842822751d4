"""Kernels for erosion, dilation and the distance transform."""

from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, helper, kernel
from xpcv.backend.cpu.rows import LANES, NEAREST, copy_row, extend_line, round_up, rows_with_slack, store_part
from xpcv.backend.threads import run_bands


@helper
def _pick(new: Any, old: Any, greatest: bool) -> Any:
    return simd.where(new != new, new, simd.maximum(new, old) if greatest else simd.minimum(new, old))


@helper
def _grow(
    source: Any, rows: Any, lines: Any, reach: Any, span: int, greatest: bool, out: Any, to: int
) -> None:
    """The extreme of two `rows` and of the line's copies at (first, last, step) `reach`."""
    for first in range(0, span, LANES):
        x = max(min(first, span - LANES), 0)
        value = _pick(simd.load(source, rows[0] + x, LANES), simd.load(source, rows[1] + x, LANES), greatest)
        at, last, step = reach
        while at <= last:
            value, at = _pick(simd.load(lines, at + x, LANES), value, greatest), at + step
        store_part(out, to + x, value, span - x)


@kernel
def _disc_rows(source: Any, shape: Any, growth: Any, greatest: bool, out: Any, start: int, stop: int) -> None:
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
            reach = line - steps * channels, line + steps * channels, channels
            target, to = (out, row * span) if i == passes - 1 else (lines, spare)
            extend_line(lines, line, width, channels, steps, NEAREST)
            if greatest:  # as a constant, so that the loop holds one comparison
                _grow(source, rows, lines, reach, span, True, target, to)
            else:
                _grow(source, rows, lines, reach, span, False, target, to)
            line, spare = spare, line


def extreme_in_disc(stack: Any, growth: tuple[int, ...], greatest: bool) -> Any:
    out, (count, height, width, channels) = np.empty(stack.shape, stack.dtype), stack.shape
    arguments = rows_with_slack(stack), stack.shape, np.array(growth), greatest, out.reshape(-1)
    run_bands(_disc_rows, count * height, *arguments, cost=width * channels * len(growth) / 4)
    return out


@kernel
def _down_columns(source: Any, height: int, width: int, out: Any, start: int, stop: int) -> None:
    """The distance within each column, for whole images. `height` or more means that there is none."""
    for image in range(start, stop):
        top = image * height
        for x in range(width):
            out[top, x] = height if source[top * width + x] else 0
        for row in range(top + 1, top + height):
            for x in range(width):
                out[row, x] = out[row - 1, x] + np.uint32(1) if source[np.uint64(row * width + x)] else 0
        for row in range(top + height - 2, top - 1, -1):
            for x in range(width):
                out[row, x] = min(out[row, x], np.uint32(out[row + 1, x] + np.uint32(1)))


@kernel
def _along_rows(down: Any, height: int, out: Any, start: int, stop: int) -> None:
    """The lower envelope of one parabola for each column (Felzenszwalb and Huttenlocher 2012)."""
    width = down.shape[1]
    columns, lifts, begins = np.empty(width), np.empty(width), np.empty(width + 1)
    for row in range(start, stop):
        top = -1
        for x in range(width):
            depth = np.float64(down[row, x])
            # Of a run of false pixels, only the ends can be nearest to a true one.
            if depth >= height or (
                depth == 0 and 0 < x < width - 1 and down[row, x - 1] | down[row, x + 1] == 0
            ):
                continue
            lift, begin = depth * depth + np.float64(x) * x, -np.inf
            while top >= 0:
                begin = (lift - lifts[top]) / (2 * (x - columns[top]))
                if begin > begins[top]:
                    break
                top -= 1
            top += 1
            columns[top], lifts[top], begins[top] = x, lift, begin
        begins[top + 1], piece = np.inf, 0
        for x in range(width):
            if down[row, x] == 0 or top < 0:
                out[row, x] = np.inf if down[row, x] else 0
                continue
            while begins[piece + 1] < x:
                piece += 1
            gap, rise = np.int64(x - columns[piece]), np.int64(down[row, np.uint64(columns[piece])])
            out[row, x] = np.sqrt(np.float32(gap * gap + rise * rise))


def distance_to_false(planes: Any) -> Any:
    count, height, width = planes.shape
    down, out = (np.empty((count * height, width), dtype) for dtype in (np.uint32, np.float32))
    run_bands(_down_columns, count, flat(planes), height, width, down, cost=height * width)
    run_bands(_along_rows, count * height, down, height, out, cost=8 * width)
    return out.reshape(planes.shape)
