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
    words = np.empty(5, np.int64)
    for row in range(start, stop):
        y = row % height
        for other in range(row - 2 if row == start else row + 2, row + 3):
            if 0 <= other < len(edges) // width:
                copy_row(lines, other % 5 * pitch + 2, edges, other * width, width)
        for x in range(0, width, 60):
            centers = simd.bits(simd.load(lines, row % 5 * pitch + x, 64) != 0) >> 2 & (1 << 60) - 1
            if centers == 0:
                continue
            for i in range(5):
                slot = (row + i - 2) % 5 if 0 <= y + i - 2 < height else 5
                words[i] = simd.bits(simd.load(lines, slot * pitch + x, 64) != 0)
            while centers:
                lane = simd.lowest_bit(centers)
                centers &= centers - 1
                core, ring = 0, (words[0] >> lane & 31) | (words[4] >> lane & 31) << 5
                for i in range(3):
                    five = words[i + 1] >> lane
                    core |= (five >> 1 & 7) << 3 * i
                    ring |= (five & 1) << 10 + i | (five >> 4 & 1) << 13 + i
                out[np.uint64(row * width + x + lane)] = code_table[np.uint64(ring & touch_table[core])]


def look_up_runs(edges: Array, touch_table: tuple[int, ...], code_table: bytes) -> NDArray[np.uint8]:
    count, height, width = edges.shape
    out = np.zeros(edges.shape, np.uint8)
    tables = integer_table(touch_table), np.frombuffer(code_table, np.uint8)
    run_bands(_look_up_rows, count * height, flat(edges), edges.shape, *tables, out.reshape(-1), cost=width)
    return out
