"""The search for the edge points that support an outline, for the kernels that fit one."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import flat, helper, routine
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.hough.pixels import SLACK, append_bits

LANES = 16
# The flat `xy` and `normals` of `EdgePoints`, one image's flat `rows`, and its height and width.
Edges = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int32], int, int]
Scratch = tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.float64]]


def edges_of(points: tuple[NDArray, ...], image: int) -> Edges:
    _, height, width = points[2].shape
    return flat(points[0]), flat(points[1]), flat(points[2][image]), height, width


def in_columns(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """(..., N, D) as (..., D, more than N), in whole vectors that end in NaN."""
    *batch, count, depth = rows.shape
    columns = np.full((*batch, depth, count + LANES & -LANES), np.nan)
    columns[..., :count] = rows.swapaxes(-1, -2)
    return columns


@routine
def make_scratch(tolerance: float) -> Scratch:
    slots = 2 * LANES * (int(2 * tolerance) + 3)
    return np.empty(slots, np.int32), np.empty(slots + SLACK, np.int64), np.empty(3 * LANES)


@helper
def supporting_edges(
    edges: Edges, outline: tuple[Vector, ...], tolerance: float, min_cosine: float, scratch: Scratch
) -> tuple[Vector, Vector, Vector]:
    """For the x, y and normals of LANES points: the x and y of their support, and the cosine or 0."""
    (xy, normals, rows, height, width), (x, y, u, v), (table, hits, near) = edges, outline, scratch
    steep = abs(v) > abs(u) + 1e-9
    along, across = simd.where(steep, y, x), simd.where(steep, x, y)
    slope = simd.where(steep, u, v) / simd.where(steep, v, u)
    usable = abs(along) + abs(across) + abs(slope) < 2**29
    along, across, slope = (
        simd.where(usable, along, -(2**30)),
        simd.where(usable, across, 0),
        simd.where(usable, slope, 0),
    )
    one = simd.splat(np.uint32(1), LANES)
    length, breadth = simd.where(steep, one * height, width), simd.where(steep, one * width, height)
    stride, side_stride = simd.where(steep, one * width, one), simd.where(steep, one, width)
    # An edge point is within half a pixel of its own, so further steps hold none that is near enough.
    step, count = simd.floor(along - (tolerance - 0.5)), np.int64(0)
    for at in range(LANES, LANES + 2 * LANES * math.ceil(2 * tolerance + 1), 2 * LANES):
        t = simd.convert(simd.convert(step, np.int32), np.uint32)
        first = simd.convert(simd.convert(simd.floor(across + (step - along) * slope), np.int32), np.uint32)
        held, pixel = 0, t * stride + first * side_stride
        for side in range(2):
            inside, slot = (t < length) & (first + side < breadth), at + side * LANES
            simd.store(table, slot, simd.where(inside, pixel + side_stride * side, 0))
            found = gather(rows, 0, table, slot, LANES, np.int32)
            simd.store(table, slot, found)
            held |= simd.bits(inside & (found >= 0)) << side * LANES
        step, count = step + 1, append_bits(hits, count, at, held)

    simd.store(table, 0, one - one)
    simd.store(near, 0, x)
    simd.store(near, LANES, y)
    simd.store(near, 2 * LANES, simd.splat(tolerance * tolerance, LANES))
    for i in range(count):
        lane, point = hits[i] & LANES - 1, 2 * table[np.uint64(hits[i])]
        dx, dy = xy[np.uint64(point)] - near[lane], xy[np.uint64(point + 1)] - near[LANES + lane]
        square, closest = dx * dx + dy * dy, near[2 * LANES + lane]
        table[lane] += (point - table[lane]) * (square < closest)
        near[2 * LANES + lane] = min(square, closest)
    cosine = gather(normals, 0, table, 0, LANES, np.float64) * u
    cosine += gather(normals, 1, table, 0, LANES, np.float64) * v
    supports = (simd.load(near, 2 * LANES, LANES) < tolerance * tolerance) & (abs(cosine) > min_cosine)
    found_x, found_y = gather(xy, 0, table, 0, LANES, np.float64), gather(xy, 1, table, 0, LANES, np.float64)
    return found_x, found_y, simd.where(supports, cosine, 0)
