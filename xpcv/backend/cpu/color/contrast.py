"""Kernels for `color._contrast`."""

from typing import Any

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.cpu.common.rows import LANES, copy_row, round_up
from xpcv.backend.threads import run_bands


@kernel
def _block_rows(source: Any, shape: Any, largest: float, out: Any, start: int, stop: int) -> None:
    """The statistics of each row of blocks, so that their total does not depend on the bands."""
    _, height, width = shape
    down, right = min(1, height - 1), min(1, width - 1)
    rows, pitch = height - down, round_up(width)
    pair = np.full(2 * pitch, np.nan, np.float32)
    for row in range(start, stop):
        top = (row // rows * height + row % rows) * width
        for i in range(2):
            copy_row(pair, i * pitch, source, top + i * down * width, width)
        dark = least = simd.splat(np.float32(largest), LANES)
        bright = greatest = -dark
        roughness, blocks = simd.splat(np.float32(0), LANES), 0
        for x in range(0, width, LANES):
            a, b = simd.load(pair, x, LANES), simd.load(pair, x + right, LANES)
            c, d = simd.load(pair, pitch + x, LANES), simd.load(pair, pitch + x + right, LANES)
            top_low, top_high = simd.minimum(a, b), simd.maximum(a, b)
            bottom_low, bottom_high = simd.minimum(c, d), simd.maximum(c, d)
            low, high = simd.minimum(top_low, bottom_low), simd.maximum(top_high, bottom_high)
            gap = abs(simd.minimum(top_high, bottom_high) - simd.maximum(top_low, bottom_low))
            detail = abs((a - b) - (c - d))
            known = detail < np.inf
            dark = simd.where(known, simd.minimum(dark, high), dark)
            least = simd.where(known, simd.minimum(least, low), least)
            bright = simd.where(known, simd.maximum(bright, low), bright)
            greatest = simd.where(known, simd.maximum(greatest, high), greatest)
            roughness += simd.where(known, simd.minimum(gap, detail * 0.5), 0)
            blocks += simd.count_bits(simd.bits(known))
        out[0, row], out[1, row] = simd.least(dark), simd.least(least)
        out[2, row], out[3, row] = simd.greatest(bright), simd.greatest(greatest)
        out[4, row], out[5, row] = simd.total(roughness), blocks


def block_statistics(planes: Any, largest: float) -> Any:
    count, height, width = planes.shape
    rows = np.empty((6, count * max(1, height - 1)))
    run_bands(_block_rows, rows.shape[1], flat(planes), planes.shape, largest, rows, cost=width)
    rows = rows.reshape(6, count, -1)
    return np.concatenate([rows[:2].min(2), rows[2:4].max(2), rows[4:].sum(2)]).T
