"""Kernels for sliding-window detectors."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import copy_row, round_up, store_part, to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands


@helper
def _add_both(
    plane: NDArray, at: int, weights: tuple[Vector, Vector], sums: tuple[Vector, Vector]
) -> tuple[Vector, Vector]:
    cells = simd.load(plane, at, 8)
    return sums[0] + cells * weights[0], sums[1] + cells * weights[1]


@kernel
def _score_rows(plane: NDArray, width: int, filters: NDArray, out: NDArray, start: int, stop: int) -> None:
    """Two filters on five windows at a time; more sums would spill from AVX2's registers."""
    count, height, side, _ = filters.shape
    _, _, columns = out.shape
    run, zero = side * 32, simd.splat(np.float32(0), 8)
    aligned = np.empty(filters.size + 16, np.float32)
    base = to_cache_line(aligned)
    copy_row(aligned, base, filters.reshape(-1), 0, filters.size)
    for row in range(start, stop):
        for first in range(0, count, 2):
            second = min(first + 1, count - 1)
            for left in range(0, columns, 5):
                left = min(left, columns - 5)
                a = b = c = d = e = (zero, zero)
                for y in range(height):
                    corner = ((row + y) * width + left) * 32
                    one, two = base + (first * height + y) * run, base + (second * height + y) * run
                    for i in range(0, run, 8):
                        at, pair = (
                            corner + i,
                            (simd.load(aligned, one + i, 8), simd.load(aligned, two + i, 8)),
                        )
                        a, b = _add_both(plane, at, pair, a), _add_both(plane, at + 32, pair, b)
                        c, d = _add_both(plane, at + 64, pair, c), _add_both(plane, at + 96, pair, d)
                        e = _add_both(plane, at + 128, pair, e)
                for i, sums in enumerate((a, b, c, d, e)):
                    out[first, row, left + i], out[second, row, left + i] = (
                        simd.total(sums[0]),
                        simd.total(sums[1]),
                    )


def score_windows(plane: NDArray, filters: NDArray) -> NDArray:
    count, height, width, _ = filters.shape
    out = np.empty((count, plane.shape[0] - height + 1, plane.shape[1] - width + 1), np.float32)
    if out.shape[2] < 5:
        return NotImplemented
    arguments = flat(plane), plane.shape[1], frozen(filters), out
    run_bands(_score_rows, out.shape[1], *arguments, cost=out.shape[2] * filters.size / 16)
    return out


@kernel
def _placement_rows(
    scores: NDArray, anchors: NDArray, gains: NDArray, out: NDArray, start: int, stop: int
) -> None:
    """The pass down comes first, so that each row of the result needs only one line."""
    _, height, width = scores.shape
    _, rows, columns = out.shape
    shifts, results = gains.shape[2], out.reshape(-1)
    span = 2 * columns + shifts - 2
    line = np.zeros(2 * round_up(span), np.float32)
    for row in range(start, stop):
        part, y = row // rows, row % rows
        corner = (part * height + 2 * y + anchors[part, 1]) * width + anchors[part, 0]
        for x in range(0, span, 8):
            x = min(x, span - 8)
            down = simd.load(scores, corner + x, 8) + gains[part, 1, 0]
            for j in range(1, shifts):
                down = simd.maximum(down, simd.load(scores, corner + j * width + x, 8) + gains[part, 1, j])
            simd.store(line, x, down)
        for x in range(0, columns, 32):
            best = simd.load(line, 2 * x, 64) + gains[part, 0, 0]
            for i in range(1, shifts):
                best = simd.maximum(best, simd.load(line, 2 * x + i, 64) + gains[part, 0, i])
            store_part(results, row * columns + x, simd.strided(best, 0, 2), columns - x)


def best_placements(scores: NDArray, anchors: NDArray, gains: NDArray, shape: tuple[int, int]) -> NDArray:
    if 2 * shape[1] + gains.shape[2] - 2 < 8:
        return NotImplemented
    out = np.empty((len(scores), *shape), np.float32)
    arguments = frozen(scores), frozen(anchors), frozen(gains), out
    run_bands(_placement_rows, len(out) * shape[0], *arguments, cost=4 * shape[1])
    return out
