"""The kernel that spreads pixels back over a warp's source."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import NEAREST, border_index
from xpcv.backend.threads import run_bands


@helper
def _spread(
    value: float, parts: tuple[float, float], sums: NDArray, at: int, step_x: int, step_y: int
) -> None:
    (u, v), lower = parts, parts[1] * value
    upper = value - v * value
    sums[np.uint64(at)] += upper - u * upper
    sums[np.uint64(at + step_x)] += u * upper
    sums[np.uint64(at + step_y)] += lower - u * lower
    sums[np.uint64(at + step_y + step_x)] += u * lower


@kernel
def _splat_images(
    values: NDArray,
    size: tuple[int, int, int],
    backward: NDArray,
    sums: NDArray,
    shape: tuple[int, int],
    border: int,
    bounds: tuple[float, float, float, float],
    start: int,
    stop: int,
) -> None:
    (rows, columns, channels), (height, width), (left, top, right, bottom) = size, shape, bounds
    xs, ys, places = np.empty(columns), np.empty(columns), np.empty(columns, np.int64)
    us, vs, span = np.empty(columns, values.dtype), np.empty(columns, values.dtype), width * channels
    for image in range(start, stop):
        m, base = backward[image % len(backward)], image * height * span
        for row in range(rows):
            x0, y0, w0 = m[0, 1] * row + m[0, 2], m[1, 1] * row + m[1, 2], m[2, 1] * row + m[2, 2]
            dx, dy, dw = m[0, 0], m[1, 0], m[2, 0]
            for column in range(columns):  # in vectors, with −1 for the places that are not well inside
                scale = 1 / (w0 + dw * column)
                x, y = (x0 + dx * column) * scale, (y0 + dy * column) * scale
                across, down = np.floor(x), np.floor(y)
                inside = (across >= 0) & (across < width - 1) & (down >= 0) & (down < height - 1)
                places[column] = np.int64(down * span + across * channels if inside else -1.0)
                xs[column], ys[column], us[column], vs[column] = x, y, x - across, y - down
            for column in range(columns):
                source, parts = ((image * rows + row) * columns + column) * channels, (us[column], vs[column])
                at, step_x, step_y = places[column], channels, span
                if at >= 0 and channels == 1:
                    _spread(values[np.uint64(source)], parts, sums, base + at, 1, span)
                    continue
                if at < 0:
                    if not (left <= xs[column] < right and top <= ys[column] < bottom):
                        continue
                    i, j = math.floor(xs[column]), math.floor(ys[column])
                    i, after = border_index(i, width, border), border_index(i + 1, width, border)
                    j, below = border_index(j, height, border), border_index(j + 1, height, border)
                    at, step_x, step_y = j * span + i * channels, (after - i) * channels, (below - j) * span
                for channel in range(channels):
                    _spread(
                        values[np.uint64(source + channel)], parts, sums, base + at + channel, step_x, step_y
                    )


def splat_projected(
    stack: NDArray, backward: NDArray, shape: tuple[int, int], border: str, limits: tuple[float, ...]
) -> NDArray:
    sums, edge, far = (
        np.zeros((len(stack), *shape, stack.shape[-1]), stack.dtype),
        -0.5 - limits[0],
        limits[1],
    )
    if border == "constant":
        fold, bounds = NEAREST, (edge, edge, shape[1] + edge, shape[0] + edge)
    else:
        fold, bounds = INDEX_BORDERS.index(border), (-far, -far, far, far)
    arguments = flat(stack), stack.shape[1:], frozen(backward), sums.reshape(-1), tuple(shape), fold, bounds
    run_bands(_splat_images, len(stack), *arguments, cost=8 * stack[0].size)
    return sums
