"""Kernels for erosion, dilation and the distance transform."""

from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, helper, kernel
from xpcv.backend.cpu.rows import LANES, copy_row, round_up, with_slack
from xpcv.backend.threads import run_bands


@helper
def _pick(a: Any, b: Any, greatest: bool) -> Any:
    return simd.where(a != a, a, simd.maximum(a, b) if greatest else simd.minimum(a, b))


@kernel
def _disc_rows(source: Any, shape: Any, growth: Any, greatest: bool, out: Any, start: int, stop: int) -> None:
    _, height, width = shape
    margin = growth.max()
    pitch = round_up(width + 2 * margin)
    lines = np.zeros(2 * pitch, source.dtype)
    for row in range(start, stop):
        y, line, spare = row % height, margin, pitch + margin
        copy_row(lines, line, source, row * width, width)
        for i in range(len(growth)):
            above, below = (row - min(i, y)) * width, (row + min(i, height - 1 - y)) * width
            for x in range(0, width, LANES):
                pair = _pick(
                    simd.load(source, above + x, LANES), simd.load(source, below + x, LANES), greatest
                )
                simd.store(lines, line + x, _pick(simd.load(lines, line + x, LANES), pair, greatest))
            steps = growth[i]
            if steps:
                for step in range(steps):
                    lines[line - 1 - step], lines[line + width + step] = lines[line], lines[line + width - 1]
                for x in range(0, width, LANES):
                    value = simd.load(lines, line + x - steps, LANES)
                    for step in range(1 - steps, steps + 1):
                        value = _pick(value, simd.load(lines, line + x + step, LANES), greatest)
                    simd.store(lines, spare + x, value)
                line, spare = spare, line
        copy_row(out, row * width, lines, line, width)


def extreme_in_disc(planes: Any, growth: tuple[int, ...], greatest: bool) -> Any:
    out, (count, height, width) = np.empty(planes.shape, planes.dtype), planes.shape
    arguments = with_slack(planes), planes.shape, np.array(growth), greatest, out.reshape(-1)
    run_bands(_disc_rows, count * height, *arguments, cost=width * len(growth) / 4)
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
