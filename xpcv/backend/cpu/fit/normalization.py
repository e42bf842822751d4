"""Kernels for `fit._problem`."""

from typing import Any

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel


@kernel
def _normalize(points: Any, sides: int, shared_unit: bool, out: Any, placing: Any) -> None:
    """Twelve lanes hold whole rows of every width: 2, 3, 4 or 6."""
    count, width = points.shape
    step, size, whole = count // 64 + 1, width // sides, points.size // 12 * 12
    taken, widths, lanes = -(-count // step), np.zeros((2, sides)), np.zeros(24)
    ordered = np.empty(4 * taken)
    for first in range(0, width, 4):  # four columns are sorted at once, by insertion without branches
        for i in range(taken):
            for lane in range(4):
                lanes[lane] = points[i * step, min(first + lane, width - 1)]
            row, below = simd.load(lanes, 0, 4), simd.splat(-np.inf, 4)
            simd.store(ordered, 4 * i, simd.splat(np.inf, 4))
            for at in range(0, 4 * i + 4, 4):
                held = simd.load(ordered, at, 4)
                simd.store(ordered, at, simd.maximum(simd.minimum(row, held), below))
                below = held
        for column in range(first, min(first + 4, width)):
            side, tenth, lane = column // size, taken // 10, column - first
            spread = ordered[4 * (taken - 1 - tenth) + lane] - ordered[4 * tenth + lane]
            widths[0, side] = max(widths[0, side], 1.25 * spread)
            placing[0, column], placing[1, column] = ordered[4 * (taken // 2) + lane], 0
    for lane in range(12):
        lanes[lane] = placing[0, lane % width]
    centers, farthest, spoilt = simd.load(lanes, 0, 12), simd.splat(0.0, 12), simd.splat(0.0, 12)
    for at in range(0, whole, 12):
        offsets = abs(simd.load(points, at, 12) - centers)
        farthest, spoilt = simd.maximum(offsets, farthest), spoilt + offsets * 0
    simd.store(lanes, 12, farthest + spoilt)
    for i in range(12 + points.size - whole):
        column = i % width
        offset = lanes[12 + i] if i < 12 else abs(points[(whole + i - 12) // width, column] - lanes[column])
        widths[1, column // size] = max(widths[1, column // size], offset)
        placing[1, column] += 0 * offset
    for side in range(sides):
        widths[0, side] = widths[0, side] or widths[1, side] or 2.0
    for lane in range(12):
        own = widths[0, lane % width // size]
        lanes[12 + lane] = (max(widths[0, 0], widths[0, sides - 1]) if shared_unit else own) / 2
    units = simd.load(lanes, 12, 12)
    for at in range(0, whole, 12):
        simd.store(out, at, (simd.load(points, at, 12) - centers) / units)
    for column in range(width):
        placing[1, column] += lanes[12 + column]
        for row in range(whole // width, count):
            out[row, column] = (points[row, column] - lanes[column]) / lanes[12 + column]


def normalize_rows(points: Any, sides: int, shared_unit: bool) -> Any:
    if 12 % points.shape[1]:
        return NotImplemented
    out, placing = np.empty(points.shape), np.empty((2, points.shape[1]))
    _normalize(frozen(points), sides, shared_unit, out, placing)
    return out, placing
