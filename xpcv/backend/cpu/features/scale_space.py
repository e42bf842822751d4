"""Kernels for the Gaussian scale space and its extrema.

An octave streams through rings of rows, in strips narrow enough to stay in the cache. Symmetric filters
commute with mirroring, so only the first layer is extended, and nothing else knows of a border.
"""

from typing import Any

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    MIRROR,
    extend_line,
    filter_down,
    round_up,
    rows_with_slack,
    store_part,
)
from xpcv.backend.threads import run_bands


@kernel
def _double_rows(source: Any, shape: Any, phases: Any, out: Any, start: int, stop: int) -> None:
    _, height, width, _ = shape
    size = phases.shape[1]
    line = np.zeros(round_up(width) + 2 * LANES, np.float32)
    down, across = np.empty(size, np.int64), np.arange(LANES - size // 2, LANES + size // 2 + 1)
    even, odd = phases[0], phases[1]
    for row in range(start, stop):
        where = row // 2 // height, row // 2 % height
        filter_down(line, LANES, source, shape, where, odd if row % 2 else even, 0, MIRROR, down)
        extend_line(line, LANES, width, 1, size // 2, MIRROR)
        for x in range(0, width, LANES):
            first = second = simd.splat(np.float32(0), LANES)
            for i in range(size):
                values = simd.load(line, across[i] + x, LANES)
                first, second = first + values * even[i], second + values * odd[i]
            low = simd.convert(simd.reinterpret(first, np.uint32), np.uint64)
            high = simd.convert(simd.reinterpret(second, np.uint32), np.uint64)
            store_part(out, row * width + x, low | high << 32, width - x)


def double_planes(planes: Any, taps: Any) -> Any:
    count, height, width = planes.shape
    out, stack = np.empty((count, 2 * height, 2 * width), np.float32), planes[..., None]
    arguments = rows_with_slack(stack), stack.shape, frozen(np.array([taps, taps[::-1]], np.float32))
    run_bands(_double_rows, 2 * count * height, *arguments, out.reshape(-1).view(np.uint64), cost=2 * width)
    return out
