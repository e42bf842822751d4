"""The kernel of SLIC's assignment step."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_LANES = 16


@helper
def _add(sums: NDArray, at: int, chosen: Vector, values: Vector) -> None:
    simd.store(sums, at, simd.load(sums, at, _LANES) + simd.where(chosen, values, 0))


@helper
def _gap(
    colors: NDArray, at: int, plane: int, xs: Vector, y: int, near: NDArray, slot: int, weight: float
) -> Vector:
    channels, column = len(near) - 2, np.uint64(slot)
    step, rise = xs - near[np.uint64(channels), column], np.float32(y) - near[np.uint64(channels + 1), column]
    gap = (step * step + rise * rise) * weight
    if channels == 3:  # a constant count unrolls
        for channel in range(3):
            step = simd.load(colors, at + channel * plane, _LANES) - near[channel, column]
            gap += step * step
    else:
        for channel in range(channels):
            step = simd.load(colors, at + channel * plane, _LANES) - near[channel, column]
            gap += step * step
    return gap


@helper
def _first_pixel(cell: int, cells: int, size: int) -> int:
    return (cell * size + cells - 1) // cells


@kernel
def _assign_cells(
    colors: NDArray,
    shape: tuple[int, ...],
    centers: NDArray,
    weight: float,
    labels: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """For rows of cells. `out` has each cell's sums for its nine candidates, so that bands share nothing."""
    _, channels, height, width = shape
    _, rows, columns, size = centers.shape
    ramp, plane = simd.load(np.arange(_LANES).astype(np.float32), 0, _LANES), height * width
    near, names = np.zeros((size, _LANES), np.float32), np.empty(9, np.int32)
    sums = np.empty((9 * (size + 1) + 1) * _LANES, np.float32)
    base = to_cache_line(sums)
    for cell in range(start * columns, stop * columns):
        image, row, column = cell // columns // rows, cell // columns % rows, cell % columns
        for slot in range(9):
            y, x = min(max(row + slot // 3 - 1, 0), rows - 1), min(max(column + slot % 3 - 1, 0), columns - 1)
            names[slot] = y * columns + x + 1
            for axis in range(size):
                near[axis, slot] = centers[image, y, x, axis]
        sums[:] = 0
        places_x, places_y = (
            simd.load(near, channels * _LANES, _LANES),
            simd.load(near, near.size - _LANES, _LANES),
        )
        left, right = _first_pixel(column, columns, width), _first_pixel(column + 1, columns, width)
        top = _first_pixel(row, rows, height)
        for y in range(top, _first_pixel(row + 1, rows, height)):
            for x in range(left, right, _LANES):
                first = min(x, width - _LANES)
                xs, at = ramp + first, image * channels * plane + y * width + first
                for channel in range(channels):
                    simd.prefetch(colors, at + channel * plane + 2 * width)
                simd.prefetch(labels, image * plane + (y + 2) * width + first)
                # A centre that is further in position alone than the cell's own centre is in all cannot win.
                beside = simd.maximum(simd.maximum(places_x - (first + _LANES - 1), first - places_x), 0)
                bound = 1.001 * simd.greatest(_gap(colors, at, plane, xs, y, near, 4, weight))
                hopeful = (
                    simd.bits((beside * beside + (places_y - y) * (places_y - y)) * weight <= bound) & 511
                    | 16
                )
                best, winner = simd.splat(np.float32(np.inf), _LANES), simd.splat(np.int32(0), _LANES)
                while hopeful:
                    slot = simd.lowest_bit(hopeful)
                    hopeful &= hopeful - 1
                    gap = _gap(colors, at, plane, xs, y, near, slot, weight)
                    winner, best = simd.where(gap < best, slot, winner), simd.minimum(gap, best)
                target = image * plane + y * width + first
                inside, named = (xs >= x) & (xs < right), simd.load(labels, target, _LANES)
                waiting = simd.bits(inside)
                while waiting:
                    slot = winner[simd.lowest_bit(waiting)]
                    chosen, to = inside & (winner == slot), base + slot * (size + 1) * _LANES
                    waiting &= ~simd.bits(chosen)
                    named = simd.where(chosen, names[slot], named)
                    for channel in range(channels):
                        _add(
                            sums,
                            to + channel * _LANES,
                            chosen,
                            simd.load(colors, at + channel * plane, _LANES),
                        )
                    _add(sums, to + channels * _LANES, chosen, xs - left)
                    _add(sums, to + (channels + 1) * _LANES, chosen, simd.splat(np.float32(y - top), _LANES))
                    _add(sums, to + size * _LANES, chosen, simd.splat(np.float32(1), _LANES))
                simd.store(labels, target, named)
        for slot in range(9):
            for axis in range(size + 1):
                lanes = simd.load(sums, base + (slot * (size + 1) + axis) * _LANES, _LANES)
                out[cell, slot, axis] = simd.total(simd.convert(lanes, np.float64))
            out[cell, slot, channels] += left * out[cell, slot, size]
            out[cell, slot, channels + 1] += top * out[cell, slot, size]


def assign_to_grid(colors: NDArray, centers: NDArray, weight: float) -> tuple[NDArray, NDArray]:
    (count, _, height, width), (_, rows, columns, size) = colors.shape, centers.shape
    if not _LANES <= width < 2**24:
        return NotImplemented
    labels, parts = (
        np.empty((count, height, width), np.int32),
        np.empty((count * rows * columns, 9, size + 1)),
    )
    arguments = flat(colors), colors.shape, frozen(centers), weight, labels.reshape(-1), parts
    run_bands(_assign_cells, count * rows, *arguments, cost=8 * width * height / rows)
    sums, parts = (
        np.zeros((count, rows + 2, columns + 2, size + 1)),
        parts.reshape(count, rows, columns, 3, 3, -1),
    )
    for down, right in np.ndindex(3, 3):
        sums[:, down : down + rows, right : right + columns] += parts[:, :, :, down, right]
    # Candidates beyond the grid stood for the cells at its edge.
    sums[:, 1] += sums[:, 0]
    sums[:, :, 1] += sums[:, :, 0]
    return labels, sums[:, 1:-1, 1:-1]
