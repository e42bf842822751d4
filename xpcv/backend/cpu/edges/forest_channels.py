"""The kernel for the forest's colour gradient."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    MIRROR,
    border_index,
    copy_row,
    extend_line,
    round_up,
    store_part,
)
from xpcv.backend.threads import run_bands


@kernel
def _gradient_rows(source: NDArray, shape: tuple[int, ...], out: NDArray, start: int, stop: int) -> None:
    _, _, height, width = shape
    pitch, plane = round_up(width + 2), height * width
    lines = np.zeros(9 * pitch, np.float32)
    for row in range(start, stop):
        origin, y = row // height * 3 * plane, row % height
        for i in range(9):
            copy_row(
                lines,
                i * pitch + 1,
                source,
                origin + i // 3 * plane + border_index(y + i % 3 - 1, height, MIRROR) * width,
                width,
            )
            extend_line(lines, i * pitch + 1, width, 1, 1, MIRROR)
        for x in range(0, width, LANES):
            dx = dy = simd.splat(np.float32(0), LANES)
            square = dx - 1
            for channel in range(3):
                at = (3 * channel + 1) * pitch + 1 + x
                across = (simd.load(lines, at + 1, LANES) - simd.load(lines, at - 1, LANES)) * 0.5
                down = (simd.load(lines, at + pitch, LANES) - simd.load(lines, at - pitch, LANES)) * 0.5
                other = across * across + down * down
                steeper = other > square
                dx, dy, square = (
                    simd.where(steeper, across, dx),
                    simd.where(steeper, down, dy),
                    simd.maximum(other, square),
                )
            inverse, at = 1 / (square + 1e-12), origin + y * width + x
            store_part(out, at, simd.sqrt(square), width - x)
            store_part(out, at + plane, (dx * dx - dy * dy) * inverse, width - x)
            store_part(out, at + 2 * plane, dx * dy * 2 * inverse, width - x)


def strongest_gradient(planes: NDArray) -> NDArray:
    count, _, height, width = planes.shape
    out = np.empty(planes.shape, np.float32)
    run_bands(_gradient_rows, count * height, flat(planes), planes.shape, out.reshape(-1), cost=4 * width)
    return out
