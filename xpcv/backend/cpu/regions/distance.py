"""The kernel for the distance transform."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.threads import run_bands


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


@kernel
def _along_rows(down: NDArray, height: int, out: NDArray, start: int, stop: int) -> None:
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


def distance_to_false(planes: NDArray) -> NDArray:
    count, height, width = planes.shape
    down, out = (np.empty((count * height, width), dtype) for dtype in (np.uint32, np.float32))
    run_bands(_down_columns, count, flat(planes), height, width, down, cost=height * width)
    run_bands(_along_rows, count * height, down, height, out, cost=8 * width)
    return out.reshape(planes.shape)
