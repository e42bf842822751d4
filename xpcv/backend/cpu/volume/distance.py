"""The kernel that extends distances along a further axis."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.cpu.common.rows import LANES, copy_row, store_part
from xpcv.backend.threads import run_bands

_STRIP = 8 * LANES  # columns; rows of a volume's sheets lie pages apart, so each visit should take much


@kernel
def _extend_strips(
    distances: NDArray,
    length: int,
    width: int,
    scale: np.float32,
    step: np.float32,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    squares, strips = np.zeros(length * _STRIP, np.float32), (width + _STRIP - 1) // _STRIP
    for strip in range(start, stop):
        left = strip % strips * _STRIP
        origin, columns = strip // strips * length * width + left, min(_STRIP, width - left)
        squares[:] = 0
        for row in range(length):
            copy_row(squares, row * _STRIP, distances, origin + row * width, columns)
        for at in range(0, len(squares), LANES):
            scaled = simd.load(squares, at, LANES) * scale
            simd.store(squares, at, scaled * scaled)
        for row in range(length):
            for x in range(0, columns, LANES):
                best = simd.load(squares, row * _STRIP + x, LANES)
                for apart in range(1, max(row + 1, length - row)):
                    cost = np.float32(apart) * step * np.float32(apart) * step
                    if simd.bits(best > cost) == 0:
                        break
                    above = simd.load(squares, max(row - apart, 0) * _STRIP + x, LANES)
                    below = simd.load(squares, min(row + apart, length - 1) * _STRIP + x, LANES)
                    best = simd.minimum(simd.minimum(above, below) + cost, best)
                store_part(out, origin + row * width + x, simd.sqrt(best), columns - x)


def extend_distances(distances: NDArray, scale: float, step: float) -> NDArray:
    out, (count, length, width) = np.empty(distances.shape, np.float32), distances.shape
    arguments = flat(distances), length, width, np.float32(scale), np.float32(step), out.reshape(-1)
    run_bands(_extend_strips, count * -(-width // _STRIP), *arguments, cost=4 * length * _STRIP)
    return out
