"""The kernel that reads the direction of each edge pixel from its neighbours."""

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.cpu.common.rows import copy_row
from xpcv.backend.cpu.hough.accumulate import integer_table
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
    """Five rows at a time become 64-bit words, of which 60 pixels have their whole 5×5 window."""
    _, height, width = shape
    pitch = width + 128
    lines = np.zeros(6 * pitch, np.uint8)  # a ring of five rows, and a blank one
    words, starts = np.empty(5, np.int64), np.empty(5, np.int64)
    for row in range(start, stop):
        y = row % height
        for other in range(row - 2 if row == start else row + 2, row + 3):
            if 0 <= other < len(edges) // width:
                copy_row(lines, other % 5 * pitch + 2, edges, other * width, width)
        for i in range(5):
            starts[i] = pitch * ((row + i - 2) % 5 if 0 <= y + i - 2 < height else 5)
        for x in range(0, width, 60):
            centers = simd.bits(simd.load(lines, starts[2] + x, 64) != 0) >> 2 & (1 << 60) - 1
            if centers == 0:
                continue
            for i in range(5):
                words[i] = simd.bits(simd.load(lines, starts[i] + x, 64) != 0)
            top, upper, middle, lower, bottom = words[0], words[1], words[2], words[3], words[4]
            while centers:
                lane = simd.lowest_bit(centers)
                centers &= centers - 1
                a, b, c = upper >> lane, middle >> lane, lower >> lane
                core = (a >> 1 & 7) | (b << 2 & 56) | (c << 5 & 448)
                sides = (a & 17) | (b & 17) << 1 | (c & 17) << 2
                ring = (top >> lane & 31) | (bottom >> lane & 31) << 5 | (sides & 7) << 10 | sides >> 4 << 13
                out[np.uint64(row * width + x + lane)] = code_table[
                    np.uint64(ring & touch_table[np.uint64(core)])
                ]


def look_up_runs(edges: Array, touch_table: tuple[int, ...], code_table: bytes) -> NDArray[np.uint8]:
    count, height, width = edges.shape
    out = np.zeros(edges.shape, np.uint8)
    tables = integer_table(touch_table), np.frombuffer(code_table, np.uint8)
    run_bands(_look_up_rows, count * height, flat(edges), edges.shape, *tables, out.reshape(-1), cost=width)
    return out
