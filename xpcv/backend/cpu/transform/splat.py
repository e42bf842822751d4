"""The kernel that spreads pixels back over a warp's source."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.cpu.common.rows import NEAREST, border_index
from xpcv.backend.threads import run_bands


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
    xs, ys, one = np.empty(columns), np.empty(columns), values.dtype.type(1)
    for image in range(start, stop):
        m = backward[image % len(backward)]
        for row in range(rows):
            x0, y0, w0 = m[0, 1] * row + m[0, 2], m[1, 1] * row + m[1, 2], m[2, 1] * row + m[2, 2]
            dx, dy, dw = m[0, 0], m[1, 0], m[2, 0]
            for column in range(columns):
                scale = 1 / (w0 + dw * column)
                xs[column], ys[column] = (x0 + dx * column) * scale, (y0 + dy * column) * scale
            for column in range(columns):
                x, y = xs[column], ys[column]
                if not (left <= x < right and top <= y < bottom):
                    continue
                i, j = int(np.floor(x)), int(np.floor(y))
                u, v, step_x, step_y = values.dtype.type(x - i), values.dtype.type(y - j), 1, 1
                if not (0 <= i < width - 1 and 0 <= j < height - 1):
                    i, step_x = border_index(i, width, border), border_index(i + 1, width, border)
                    j, step_y = border_index(j, height, border), border_index(j + 1, height, border)
                    step_x, step_y = step_x - i, step_y - j
                source, at = (
                    ((image * rows + row) * columns + column) * channels,
                    ((image * height + j) * width + i) * channels,
                )
                step_x, step_y = step_x * channels, step_y * width * channels
                for channel in range(channels):
                    value, place = values[np.uint64(source + channel)], at + channel
                    upper, lower = (one - v) * value, v * value
                    sums[np.uint64(place)] += (one - u) * upper
                    sums[np.uint64(place + step_x)] += u * upper
                    sums[np.uint64(place + step_y)] += (one - u) * lower
                    sums[np.uint64(place + step_y + step_x)] += u * lower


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
