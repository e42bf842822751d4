"""Kernels that place edge points and let them vote by offsets."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import copy_items
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel, routine
from xpcv.backend.cpu.common.rows import MIRROR, border_index
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.features.peaks import top_near
from xpcv.backend.cpu.hough.pixels import list_nonzero, sort_keys
from xpcv.backend.cpu.hough.support import LANES, in_columns
from xpcv.backend.threads import run_bands

BATCH = 1024  # votes whose cells are computed together
MAX_PIXELS = 2**29  # so that int32 holds the indices of cells and of edge points' coordinates
OVERFLOW = -1  # in place of a count of centres, if a cell's votes near the end of uint16
_LANE = np.arange(LANES, dtype=np.int32)
_SATURATED = 655  # a hundred times as much fits uint16


def edge_pixels(edges: NDArray) -> NDArray[np.int64]:
    return list_nonzero(flat(edges))


@helper
def _sobel(values: NDArray[np.float32], at: int, pitch: int) -> tuple[Vector, Vector]:
    """Eight times the gradient at four pixels, the first of which is below and to the right of `at`."""
    falling = simd.load(values, at + 2 * pitch + 2, 4) - simd.load(values, at, 4)
    rising = simd.load(values, at + 2, 4) - simd.load(values, at + 2 * pitch, 4)
    across = simd.load(values, at + pitch + 2, 4) - simd.load(values, at + pitch, 4)
    down = simd.load(values, at + 2 * pitch + 1, 4) - simd.load(values, at + 1, 4)
    a, b = simd.convert(falling, np.float64), simd.convert(rising, np.float64)
    return a + b + simd.convert(across, np.float64) * 2, a - b + simd.convert(down, np.float64) * 2


@helper
def _measure(values: NDArray[np.float32], at: int, pitch: int, out: NDArray[np.float64], lane: int) -> None:
    """From a 5×6 window: the gradient at its centre, and its squared length at the neighbours along it."""
    x, y = _sobel(values, at + pitch, pitch)
    simd.store(out, 4, x * x + y * y)
    u, v = x[1], y[1]
    for row in range(0, 3, 2):
        x, y = _sobel(values, at + row * pitch, pitch)
        simd.store(out, 4 * row, x * x + y * y)
    right, down = 2 * (u > 0) - 1, 8 * (v > 0) - 4
    straight = right + (down - right) * (abs(v) > abs(u))
    fields = u, v, out[5 - straight], out[5 - right - down], out[5 + straight], out[5 + right + down]
    for i in range(6):
        out[(i + 1) * LANES + lane] = fields[i]


@helper
def _between(squares: NDArray[np.float64], at: int, part: Vector) -> Vector:
    straight = simd.sqrt(simd.load(squares, at, LANES))
    diagonal = simd.sqrt(simd.load(squares, at + LANES, LANES))
    return simd.where(part > 0, straight + part * (diagonal - straight), straight)


@kernel
def _refine_each(
    planes: NDArray[np.float32],
    shape: tuple[int, ...],
    pixels: NDArray[np.int64],
    out: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    """`out` is `xy` and `normals`. The items are groups of LANES points."""
    _, height, width = shape
    window, work = np.empty(30, np.float32), np.zeros(7 * LANES)
    origin = y = -1 - width
    for first in range(start * LANES, stop * LANES, LANES):
        for i in range(first, min(first + LANES, len(pixels))):
            if not origin <= pixels[i] < origin + width:
                origin, y = pixels[i] // width * width, pixels[i] // width % height
            x = pixels[i] - origin
            out[0, i, 0], out[0, i, 1] = x, y
            simd.prefetch(planes, pixels[i] + 3 * width)
            if 2 <= x < width - 3 and 2 <= y < height - 2:
                _measure(planes, pixels[i] - 2 * width - 2, width, work, i - first)
                continue
            for j in range(30):
                row = border_index(y + j // 6 - 2, height, MIRROR)
                window[j] = planes[origin + (row - y) * width + border_index(x + j % 6 - 2, width, MIRROR)]
            _measure(window, np.int64(0), np.int64(6), work, i - first)
        u, v = simd.load(work, LANES, LANES), simd.load(work, 2 * LANES, LANES)
        here, longer = simd.sqrt(u * u + v * v), simd.maximum(abs(u), abs(v))
        part, slopes = simd.minimum(abs(u), abs(v)) / longer, (here > 0) & (here < np.inf)
        behind, ahead = _between(work, 3 * LANES, part), _between(work, 5 * LANES, part)
        shift = (ahead - behind) / (4 * here - 2 * (ahead + behind))
        shift = simd.where(abs(shift) < np.inf, simd.minimum(simd.maximum(shift, -0.5), 0.5), 0) / longer
        for axis, each in enumerate((u, v)):
            simd.store(work, (1 + axis) * LANES, simd.where(slopes, each * shift, 0))
            simd.store(work, (3 + axis) * LANES, simd.where(slopes, each / here, 0))
        for lane in range(min(LANES, len(pixels) - first)):
            for axis in range(2):
                out[0, first + lane, axis] += work[(1 + axis) * LANES + lane]
                out[1, first + lane, axis] = work[(3 + axis) * LANES + lane]


def refine_edges(blurred: NDArray[np.float32], pixels: NDArray[np.int64]) -> tuple[NDArray, NDArray]:
    out, groups = np.empty((2, len(pixels), 2)), -(-len(pixels) // LANES)
    run_bands(_refine_each, groups, flat(blurred), blurred.shape, flat(pixels), out, cost=40 * LANES)
    return out[0], out[1]


@helper
def cells_at(x: Vector, y: Vector, cell: float, shape: tuple[int, int]) -> Vector:
    """Indices into votes that have a frame, after LANES places for those that miss."""
    (height, width), u, v = shape, x * (1 / cell) + 0.5, y * (1 / cell) + 0.5
    inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    column = simd.convert(simd.where(inside, u, 0), np.int32)
    row = simd.convert(simd.where(inside, v, 0), np.int32)
    return simd.where(inside, row * (width + 2) + column + (LANES + width + 3), simd.load(_LANE, 0, LANES))


@helper
def cast(votes: NDArray[np.uint16], cells: NDArray[np.uint32], count: int) -> int:
    """Count a vote in each of some cells. Returns all the bits that were set in them."""
    seen = 0
    simd.store(votes, 0, simd.splat(np.uint16(0), LANES))
    for first in range(0, count, 8):
        for i in range(8):
            at = cells[np.uint64(first + i)]
            seen |= votes[at]
            votes[at] += 1
    return seen


@routine
def empty_votes(shape: tuple[int, int]) -> NDArray[np.uint16]:
    return np.zeros(LANES + (shape[0] + 2) * (shape[1] + 2) + 66, np.uint16)


@helper
def _gathered(votes: NDArray[np.uint16], shape: tuple[int, int], x: int, y: int, beside: float) -> np.float32:
    if not (0 <= x < shape[1] and 0 <= y < shape[0]):
        return np.float32(np.nan)
    at, pitch = LANES + y * (shape[1] + 2) + x, shape[1] + 2
    outer = simd.convert(simd.load(votes, at, 4), np.int32)
    outer += simd.convert(simd.load(votes, at + 2 * pitch, 4), np.int32)
    columns = simd.convert(simd.load(votes, at + pitch, 4), np.float32)
    columns += simd.convert(outer, np.float32) * beside
    return np.float32(columns[1] + (columns[0] + columns[2]) * beside)


@routine
def rank_centers(
    votes: NDArray[np.uint16],
    shape: tuple[int, int],
    cell: float,
    beside: float,
    min_votes: float,
    out: NDArray[np.float64],
) -> int:
    """Put the x and y of the strongest peaks into the rows of `out`, and return how many.

    A bound in sixteenths of a vote rules out nearly every cell.
    """
    (height, width), pitch, floor = shape, shape[1] + 2, np.float32(min_votes)
    for at in range(LANES + pitch, LANES + (height + 1) * pitch, pitch):
        votes[at], votes[at + width + 1] = votes[at + 2], votes[at + width - 1]
    copy_items(votes, LANES, votes, LANES + 2 * pitch, pitch)
    copy_items(votes, LANES + (height + 1) * pitch, votes, LANES + (height - 1) * pitch, pitch)
    weight = max(1, math.ceil(4 * beside))
    least = min(int(16 * floor), weight * weight * _SATURATED - 1)
    line, keys, count = (
        np.zeros(pitch + 128, np.uint16),
        np.empty((height + 1) * (width + 1) // 4, np.int64),
        0,
    )
    for y in range(height):
        for x in range(0, pitch, 32):
            at = LANES + y * pitch + x
            outer = simd.minimum(simd.load(votes, at, 32), _SATURATED)
            outer += simd.minimum(simd.load(votes, at + 2 * pitch, 32), _SATURATED)
            simd.store(
                line, x, outer * weight + (simd.minimum(simd.load(votes, at + pitch, 32), _SATURATED) << 2)
            )
        for first in range(0, width, 64):
            sides = simd.load(line, first, 64) + simd.load(line, first + 2, 64)
            enough = simd.bits(sides * weight + (simd.load(line, first + 1, 64) << 2) > least)
            while enough:
                x = first + simd.lowest_bit(enough)
                enough &= enough - 1
                own, beaten = _gathered(votes, shape, x, y, beside), False
                for i in range(9):
                    other = _gathered(votes, shape, x + i % 3 - 1, y + i // 3 - 1, beside)
                    beaten |= (other > own) | (other == own) & (i < 4)
                if own > floor and not beaten:
                    strength = simd.reinterpret(simd.splat(own, 1), np.int32)[0]
                    keys[count], count = y * width + x - (strength << 32), count + 1
    sort_keys(keys, count)
    around = np.empty((3, 3), np.float32)
    for peak in range(min(count, len(out))):
        y, x = divmod(keys[peak] & 2**32 - 1, width)
        for i in range(9):
            around[i // 3, i % 3] = _gathered(votes, shape, x + i % 3 - 1, y + i // 3 - 1, beside)
        u, v = top_near(around, np.int64(1), np.int64(1))
        out[peak, 0], out[peak, 1] = cell * (x + u), cell * (y + v)
    return min(count, len(out))


@kernel
def _find_in_one(
    xy: NDArray[np.float64],
    rotations: NDArray[np.float64],
    kinds: NDArray[np.int32],
    offsets: NDArray[np.float64],
    shape: tuple[int, int],
    options: tuple[float, float, float],
    out: NDArray[np.float64],
) -> int:
    (cell, beside, min_votes), entries = options, offsets.shape[2]
    votes, cells, count, seen = empty_votes(shape), np.empty(BATCH, np.uint32), 0, 0
    for point in range(len(xy)):
        x, y, cosine, sine = xy[point, 0], xy[point, 1], rotations[point, 0], rotations[point, 1]
        for at in range(2 * kinds[point] * entries, (2 * kinds[point] + 1) * entries, LANES):
            a, b = simd.load(offsets, at, LANES), simd.load(offsets, at + entries, LANES)
            if a[0] != a[0]:
                break
            if count == BATCH:
                seen, count = seen | cast(votes, cells, count), 0
            simd.store(
                cells, count, cells_at(x + (a * cosine - b * sine), y + (a * sine + b * cosine), cell, shape)
            )
            count += LANES
    if (seen | cast(votes, cells, count)) >> 15:
        return OVERFLOW
    return rank_centers(votes, shape, cell, beside, min_votes, out)


def own_points(images: NDArray[np.int32], count: int) -> list[slice]:
    """Each image's part of the edge points."""
    if count == 1:
        return [slice(None)]
    return list(itertools.starmap(slice, itertools.pairwise(images.searchsorted(np.arange(count + 1)))))


def find_centers(
    xy: NDArray[np.float64],
    images: NDArray[np.int32],
    rotations: NDArray[np.float64],
    kinds: NDArray[np.int32],
    offsets: NDArray[np.float64],
    shape: tuple[int, ...],
    cell: float,
    beside: float,
    min_votes: float,
    count: int,
) -> NDArray[np.float64]:
    """One image at a time, whose votes may then stay in the cache."""
    if shape[1] * shape[2] > MAX_PIXELS or not 0 <= beside <= 1:
        return NotImplemented
    out, options = np.full((shape[0], count, 2), np.nan), (float(cell), beside, float(min_votes))
    columns = in_columns(offsets)
    found = [
        _find_in_one(
            frozen(xy[own]), frozen(rotations[own]), flat(kinds[own]), columns, shape[1:], options, slots
        )
        for own, slots in zip(own_points(images, shape[0]), out, strict=True)
    ]
    return NotImplemented if OVERFLOW in found else out[:, : max(found)]
