"""The kernel that reads the direction of each edge pixel from its neighbours."""

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import copy_items
from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.cpu.hough.accumulate import integer_table
from xpcv.backend.cpu.hough.pixels import SLACK, append_bits
from xpcv.backend.threads import run_bands


@kernel
def _look_up_rows(
    edges: NDArray[np.uint8],
    shape: tuple[int, ...],
    touch_table: NDArray[np.int64],
    code_table: NDArray[np.uint8],
    out: NDArray[np.uint8],
    start: int,
    stop: int,
) -> None:
    """A byte of `columns` has a bit for each of five rows, so one word holds a pixel's 5×5 window."""
    _, height, width = shape
    line, columns = np.zeros(width + 64, np.uint8), np.zeros(width + 72, np.uint8)
    found = np.empty(width + SLACK, np.int64)
    for image in range(start // height, (stop - 1) // height + 1):
        top, bottom = image * height, (image + 1) * height
        first = max(start, top)
        for row in range(first - 4, min(stop, bottom)):
            newest, count = 0, np.int64(0)
            if top <= row + 2 < bottom:
                copy_items(line, 0, edges, (row + 2) * width, width)
                newest = 16
            for x in range(0, width, 64):
                older = simd.load(columns, x + 2, 64) >> 1
                own = simd.where(simd.load(line, x, 64) != 0, older | newest, older)
                simd.store(columns, x + 2, own)
                count = append_bits(found, count, x, simd.bits(own & 4 != 0))
            for i in range(count if row >= first else 0):
                window = simd.reinterpret(simd.load(columns, found[i], 8), np.int64)[0]
                core = (window >> 9 & 7) | (window >> 14 & 56) | (window >> 19 & 448)
                ends = (window & 0x11111100) * 0x4081 >> 22  # of the three inner columns, side by side
                ring = (window & 31) | (window >> 27 & 992) | (ends & 7) << 10 | (ends & 112) << 9
                code = code_table[np.uint64(ring & touch_table[np.uint64(core)])]
                out[np.uint64(row * width + found[i])] = code


def look_up_runs(edges: Array, touch_table: tuple[int, ...], code_table: bytes) -> NDArray[np.uint8]:
    count, height, width = edges.shape
    out = np.zeros(edges.shape, np.uint8)
    tables = integer_table(touch_table), np.frombuffer(code_table, np.uint8)
    run_bands(_look_up_rows, count * height, flat(edges), edges.shape, *tables, out.reshape(-1), cost=width)
    return out
