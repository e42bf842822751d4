"""The kernel for the Sobel edge detector."""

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
    fetch_ahead,
    round_up,
    store_part,
)
from xpcv.backend.cpu.edges.canny import as_thresholds, differentiate
from xpcv.backend.threads import run_bands


@kernel
def _steep_rows(
    source: NDArray, shape: tuple[int, ...], levels: NDArray, out: NDArray, start: int, stop: int
) -> None:
    _, height, width = shape
    pitch = round_up(width + 2)
    buffer = np.zeros(6 * pitch, np.float32)
    for row in range(start, stop):
        y, level = row % height, levels[row // height]
        for i in range(-1 if y == 0 or row == start else 1, 2):
            line, at = (y + i + 1) % 3 * pitch + 1, (row - y + border_index(y + i, height, MIRROR)) * width
            copy_row(buffer, line, source, at, width)
            extend_line(buffer, line, width, 1, 1, MIRROR)
        middle = (y + 1) % 3 * pitch
        differentiate(buffer, y % 3 * pitch, middle, (y + 2) % 3 * pitch, 3 * pitch, pitch, width)
        for x in range(0, width, LANES):
            fetch_ahead(source, (row + 2) * width + x)
            magnitude, known = (
                simd.load(buffer, 3 * pitch + x, LANES),
                abs(simd.load(buffer, middle + 1 + x, LANES)),
            )
            steep = (magnitude > level) & (magnitude < np.inf) & (known < np.inf)
            store_part(out, row * width + x, simd.convert(steep, np.uint8), width - x)


def steep_pixels(planes: NDArray, level: tuple[float, NDArray | None]) -> NDArray:
    (count, height, width), out = planes.shape, np.empty(planes.shape, np.uint8)
    arguments = flat(planes), planes.shape, as_thresholds(level, count), out.reshape(-1)
    run_bands(_steep_rows, count * height, *arguments, cost=width / 2)
    return out.view(bool)
