"""The kernel that thins learned boundaries."""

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
from xpcv.backend.cpu.edges.thin import on_ridge
from xpcv.backend.threads import run_bands


@kernel
def _crest_rows(
    strength: NDArray,
    smooth: NDArray,
    shape: tuple[int, ...],
    tie: float,
    min_tilt: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    _, height, width = shape
    pitch = round_up(width + 2)
    lines = np.zeros(6 * pitch, np.float32)  # three mirrored rows of each
    for row in range(start, stop):
        for i in range(6):
            at = (row - row % height + border_index(row % height + i % 3 - 1, height, MIRROR)) * width
            copy_row(lines, i * pitch + 1, strength if i < 3 else smooth, at, width)
            extend_line(lines, i * pitch + 1, width, 1, 1, MIRROR)
        for x in range(0, width, LANES):
            up, own, down = 3 * pitch + 1 + x, 4 * pitch + 1 + x, 5 * pitch + 1 + x
            even = simd.load(lines, down, LANES) + simd.load(lines, up, LANES)
            even -= simd.load(lines, own + 1, LANES) + simd.load(lines, own - 1, LANES)
            odd = simd.load(lines, down - 1, LANES) + simd.load(lines, up + 1, LANES)
            odd = (odd - (simd.load(lines, down + 1, LANES) + simd.load(lines, up - 1, LANES))) * 0.5
            larger = simd.sqrt(even * even + odd * odd) + abs(even)
            dx, dy = simd.where(even > 0, larger, odd), simd.where(even > 0, odd, larger)
            keep = on_ridge(lines, 1 + x, pitch + 1 + x, 2 * pitch + 1 + x, dx, dy, tie, min_tilt)
            value = simd.minimum(simd.maximum(simd.load(lines, pitch + 1 + x, LANES), 0), 1)
            store_part(out, row * width + x, simd.where(keep, value, 0), width - x)


def keep_crests(strength: NDArray, smooth: NDArray, tie: float, min_tilt: float) -> NDArray:
    count, height, width = strength.shape
    out = np.empty(strength.shape, np.float32)
    arguments = flat(strength), flat(smooth), strength.shape, tie, min_tilt, out.reshape(-1)
    run_bands(_crest_rows, count * height, *arguments, cost=2 * width)
    return out
