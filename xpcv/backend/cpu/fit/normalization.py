"""The kernel that centres and scales points."""

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import kernel, owned
from xpcv.backend.cpu.common.triples import Floats


@kernel
def _normalize(
    first_side: Floats,
    second_side: Floats,
    sides: int,
    shared_unit: bool,
    stride: int,
    tail: float,
    extent: float,
    out: Floats,
    columns: Floats,
) -> None:
    """Twelve lanes hold whole rows of every width: 2, 3, 4 or 6."""
    count, size = first_side.shape
    points, width = first_side if sides == 1 else out, sides * size  # two sides are joined in `out` first
    for row in range(count if sides == 2 else 0):
        if size == 2:
            simd.store(out, 4 * row, simd.load(first_side, 2 * row, 2))
            simd.store(out, 4 * row + 2, simd.load(second_side, 2 * row, 2))
        else:
            for axis in range(size):
                out[row, axis], out[row, size + axis] = first_side[row, axis], second_side[row, axis]
    whole = points.size // 12 * 12
    taken, widths, lanes = -(-count // stride), np.zeros((2, sides)), np.zeros(24)
    ordered, offsets = np.empty(4 * taken), np.empty(4, np.int64)
    for first in range(0, width, 4):  # four columns are sorted at once, by insertion without branches
        for lane in range(4):
            offsets[lane] = min(first + lane, width - 1)
        for i in range(taken):
            values, below = (
                gather(points, i * stride * width, offsets, 0, 4, np.float64),
                simd.splat(-np.inf, 4),
            )
            simd.store(ordered, 4 * i, simd.splat(np.inf, 4))
            for at in range(0, 4 * i + 4, 4):
                held = simd.load(ordered, at, 4)
                simd.store(ordered, at, simd.maximum(simd.minimum(values, held), below))
                below = held
        for column in range(first, min(first + 4, width)):
            side, skipped, lane = column // size, int(tail * taken), column - first
            spread = ordered[4 * (taken - 1 - skipped) + lane] - ordered[4 * skipped + lane]
            widths[0, side] = max(widths[0, side], spread / (1 - 2 * tail))
            columns[0, column], columns[1, column] = ordered[4 * (taken // 2) + lane], 0
    for lane in range(12):
        lanes[lane] = columns[0, lane % width]
    centers, farthest, not_finite = simd.load(lanes, 0, 12), simd.splat(0.0, 12), simd.splat(0.0, 12)
    for at in range(0, whole, 12):
        gaps = abs(simd.load(points, at, 12) - centers)
        farthest, not_finite = simd.maximum(gaps, farthest), not_finite + gaps * 0
    simd.store(lanes, 12, farthest + not_finite)
    for i in range(12 + points.size - whole):
        column = i % width
        offset = lanes[12 + i] if i < 12 else abs(points[(whole + i - 12) // width, column] - lanes[column])
        widths[1, column // size] = max(widths[1, column // size], offset)
        columns[1, column] += 0 * offset
    for side in range(sides):
        widths[0, side] = widths[0, side] or widths[1, side] or extent
    for lane in range(12):
        own = widths[0, lane % width // size]
        lanes[12 + lane] = (max(widths[0, 0], widths[0, sides - 1]) if shared_unit else own) / extent
    units = simd.load(lanes, 12, 12)
    for at in range(0, whole, 12):
        simd.store(out, at, (simd.load(points, at, 12) - centers) / units)
    for column in range(width):
        columns[1, column] += lanes[12 + column]
        for row in range(whole // width, count):
            out[row, column] = (points[row, column] - lanes[column]) / lanes[12 + column]


def normalize_points(
    first: Floats, second: Floats | None, shared_unit: bool, stride: int, tail: float, extent: float
) -> tuple[Floats, Floats]:
    (count, size), sides = first.shape, 1 if second is None else 2
    if 12 % (width := sides * size):
        return NotImplemented
    out, columns, first = np.empty((count, width)), np.empty((2, width)), owned(first)
    _normalize(
        first,
        first if second is None else owned(second),
        sides,
        shared_unit,
        stride,
        tail,
        extent,
        out,
        columns,
    )
    return out, columns
