"""Kernels that double and halve the layers of the scale space."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    MIRROR,
    copy_row,
    extend_line,
    filter_down,
    round_up,
    rows_with_slack,
    store_part,
)
from xpcv.backend.threads import run_bands

_CUBIC = np.array([-0.0625, 0.5625, 0.5625, -0.0625], np.float32)


@kernel
def _double_rows(
    source: NDArray[np.float32],
    shape: tuple[int, ...],
    phases: NDArray[np.float32],
    out: NDArray[np.generic],
    start: int,
    stop: int,
) -> None:
    _, height, width, _ = shape
    size = phases.shape[1]
    line = np.zeros(round_up(width) + 2 * LANES, np.float32)
    down, even, odd = np.empty(size, np.int64), phases[0], phases[1]
    for row in range(start, stop):
        where = row // 2 // height, row // 2 % height
        filter_down(line, LANES, source, shape, where, odd if row % 2 else even, 0, MIRROR, down)
        extend_line(line, LANES, width, 1, size // 2, MIRROR)
        for x in range(0, width, LANES):
            first = second = simd.splat(np.float32(0), LANES)
            for i in range(size):
                values = simd.load(line, LANES - size // 2 + i + x, LANES)
                first, second = first + values * even[i], second + values * odd[i]
            low = simd.convert(simd.reinterpret(first, np.uint32), np.uint64)
            high = simd.convert(simd.reinterpret(second, np.uint32), np.uint64)
            store_part(out, row * width + x, low | high << 32, width - x)


def double_planes(planes: NDArray[np.float32], taps: tuple[float, ...]) -> NDArray[np.float32]:
    count, height, width = planes.shape
    out, stack = np.empty((count, 2 * height, 2 * width), np.float32), planes[..., None]
    arguments = rows_with_slack(stack), stack.shape, frozen(np.array([taps, taps[::-1]], np.float32))
    run_bands(_double_rows, 2 * count * height, *arguments, out.reshape(-1).view(np.uint64), cost=2 * width)
    return out


@kernel
def _decimate_rows(
    source: NDArray[np.float32], shape: tuple[int, ...], out: NDArray[np.generic], start: int, stop: int
) -> None:
    _, height, width, _ = shape
    rows, columns = (height + 1) // 2, (width + 1) // 2
    line, offsets = np.zeros(round_up(width) + 3 * LANES, np.float32), np.empty(4, np.int64)
    for row in range(start, stop):
        image, y = row // rows, row % rows * 2
        if height % 2:
            copy_row(line, LANES, source, (image * height + y) * width, width)
        else:
            filter_down(line, LANES, source, shape, (image, y + 1), _CUBIC, 1, MIRROR, offsets)
        extend_line(line, LANES, width, 1, 1, MIRROR)
        for x in range(0, columns, LANES):
            value = simd.load(line, LANES + 2 * x, 64)
            if width % 2 == 0:
                outer = simd.load(line, LANES + 2 * x - 1, 64) + simd.load(line, LANES + 2 * x + 2, 64)
                value = (value + simd.load(line, LANES + 2 * x + 1, 64)) * 0.5625 - outer * 0.0625
            store_part(out, row * columns + x, simd.strided(value, 0, 2), columns - x)


def decimate_planes(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    count, height, width = planes.shape
    out, stack = np.empty((count, (height + 1) // 2, (width + 1) // 2), np.float32), planes[..., None]
    run_bands(
        _decimate_rows, count * out.shape[1], rows_with_slack(stack), stack.shape, out.reshape(-1), cost=width
    )
    return out
