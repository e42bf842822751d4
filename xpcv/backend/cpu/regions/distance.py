"""The kernel for the distance transform."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import BLOCK, store_some
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.rows import copy_row
from xpcv.backend.threads import run_bands

_NEAR = 181  # twice its square fits in 16 bits, and it is a step beyond a multiple of four


@kernel
def _down_columns(source: NDArray, height: int, width: int, out: NDArray, start: int, stop: int) -> None:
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


@helper
def _search_near(down: NDArray, height: int, squares: NDArray, out: NDArray, at: int) -> bool:
    """Try the columns outward from each block of a row. Gives up on a pixel farther than `_NEAR` from all."""
    width = len(down) - BLOCK
    for x in range(0, width, BLOCK):
        depth = simd.load(down, x, BLOCK)
        depth = simd.convert(simd.where(depth < min(height, _NEAR), depth, _NEAR), np.uint16)
        simd.store(squares, _NEAR + x, depth * depth)
    for x in range(_NEAR, _NEAR + width, BLOCK):
        x = max(min(x, _NEAR + width - BLOCK), _NEAR)
        best, step = simd.load(squares, x, BLOCK), 1
        while step < _NEAR and simd.bits(best > step * step):
            for _ in range(4):
                sides = simd.minimum(simd.load(squares, x - step, BLOCK), simd.load(squares, x + step, BLOCK))
                best, step = simd.minimum(best, sides + step * step), step + 1
        if simd.bits(best >= _NEAR * _NEAR):
            return False
        store_some(out, at + x - _NEAR, simd.sqrt(simd.convert(best, np.float32)), width)
    return True


@kernel
def _along_rows(depths: NDArray, height: int, out: NDArray, start: int, stop: int) -> None:
    """The lower envelope of one parabola for each column (Felzenszwalb and Huttenlocher 2012), unless a
    plain search will do. `depths` and `out` share their memory."""
    width = depths.shape[1]
    columns, lifts, begins = np.empty(width), np.empty(width), np.empty(width + 1)
    down = np.full(width + BLOCK, height, np.uint32)
    squares = np.full(width + 2 * _NEAR + BLOCK, _NEAR * _NEAR, np.uint16)
    for row in range(start, stop):
        copy_row(down, 0, depths[row], 0, width)
        if _search_near(down, height, squares, out, row * width):
            continue
        top = -1
        for x in range(width):
            depth = np.float64(down[x])
            # Of a run of false pixels, only the ends can be nearest to a true one.
            if depth >= height or (depth == 0 and 0 < x < width - 1 and down[x - 1] | down[x + 1] == 0):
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
            if down[x] == 0 or top < 0:
                out[row * width + x] = np.inf if down[x] else 0
                continue
            while begins[piece + 1] < x:
                piece += 1
            gap, rise = np.int64(x - columns[piece]), np.int64(down[np.uint64(columns[piece])])
            out[row * width + x] = np.sqrt(np.float32(gap * gap + rise * rise))


def distance_to_false(planes: NDArray) -> NDArray:
    count, height, width = planes.shape
    out = np.empty(planes.size, np.float32)
    down = out.view(np.uint32).reshape(-1, width)
    run_bands(_down_columns, count, flat(planes), height, width, down, cost=height * width)
    run_bands(_along_rows, count * height, down, height, out, cost=2 * width)
    return out.reshape(planes.shape)
