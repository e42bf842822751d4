"""Drawing RANSAC's samples and solving them."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper, routine
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.cpu.fit.closed_forms import SCRATCH, Form, solve_rows
from xpcv.backend.cpu.fit.two_views import four_point, plane_and_two_points, seven_point
from xpcv.backend.models import (
    FUNDAMENTAL,
    HOMOGRAPHY,
)

_WORD = 2**32 - 1
_BATCH = 64
_LANE_NUMBERS = np.arange(8, dtype=np.uint32)


@helper
def scramble(word: int | Vector) -> int | Vector:
    word = ((word ^ (word >> 15)) * 0x2C1B3C6D) & _WORD
    word = ((word ^ (word >> 12)) * 0x297A2D39) & _WORD
    return word ^ (word >> 15)


@helper
def _draw_batch(drawn: NDArray[np.uint32], key: int, first: int, size: int, spare: int) -> None:
    """Row `slot` of `drawn` gets that member of each sample."""
    for at in range(0, _BATCH, 8):
        stream = scramble((simd.load(_LANE_NUMBERS, 0, 8) + (first + at)) ^ key)
        for slot in range(size):
            word = simd.convert(scramble(stream + slot * 0x9E3779B9), np.uint64)
            rows = simd.convert(word * np.uint32(slot + spare + 1) >> 32, np.uint32)
            for earlier in range(slot):
                rows = simd.where(rows == simd.load(drawn, earlier * _BATCH + at, 8), spare + slot, rows)
            simd.store(drawn, slot * _BATCH + at, rows)


@helper
def _keeps_orientation(points: Floats, drawn: NDArray[np.uint32], sample: int) -> bool:
    """The test that most samples of four fail, without a branch. Lanes are x and y in either image."""
    corner = simd.load(points, 4 * drawn[0, sample], 4)
    p, q = (
        simd.load(points, 4 * drawn[1, sample], 4) - corner,
        simd.load(points, 4 * drawn[2, sample], 4) - corner,
    )
    r = simd.load(points, 4 * drawn[3, sample], 4) - corner
    a, b, c = p[0] * q[1] - p[1] * q[0], p[0] * r[1] - p[1] * r[0], q[0] * r[1] - q[1] * r[0]
    d, e, f = p[2] * q[3] - p[3] * q[2], p[2] * r[3] - p[3] * r[2], q[2] * r[3] - q[3] * r[2]
    orientation = a * d
    return bool(
        (b * e * orientation > 0) & (c * f * orientation > 0) & ((a - b + c) * (d - e + f) * orientation > 0)
    )


@routine
def solve_samples(
    points: Floats, kind: int, plane: Floats, min_area: float, key: int, first: int, size: int, count: int
) -> tuple[Floats, NDArray[np.int64]]:
    """The models that the samples give, and each one's place among all that they might have given.

    `plane` is empty, or the homography that fundamental matrices must agree with.
    """
    each, found = 3 if kind == FUNDAMENTAL and len(plane) == 0 else 1, 0
    out, slots = np.empty((each * count, 9)), np.empty(each * count, np.int64)
    drawn, oriented = np.empty((size, _BATCH), np.uint32), np.empty(_BATCH, np.int64)
    values, models, rows = points.reshape(-1), out.reshape(-1), np.empty(size, np.int64)
    for batch in range(0, count, _BATCH):
        _draw_batch(drawn, key, first + batch, size, len(points) - size)
        kept = 0
        for sample in range(min(_BATCH, count - batch)):
            oriented[np.uint64(kept)] = sample
            kept += kind != HOMOGRAPHY or _keeps_orientation(values, drawn, sample)
        for i in range(kept):
            sample, start = oriented[i], found
            for slot in range(size):
                rows[slot] = drawn[slot, sample]
            for root in range(each):
                out[start + root, 0] = np.nan
            if kind == HOMOGRAPHY:
                four_point(values, rows, min_area, models, 9 * start)
            elif len(plane) == 0:
                seven_point(values, rows, min_area, models, 9 * start)
            else:
                plane_and_two_points(values, rows, plane, models, 9 * start)
            for root in range(each):
                if found != start + root:
                    for entry in range(9):
                        out[found, entry] = out[start + root, entry]
                slots[found] = each * (batch + sample) + root
                found += math.isfinite(out[found, 0])
    return out[:found], slots[:found]


@routine
def solve_closed_samples(
    points: Floats, form: Form, parameters: int, key: int, first: int, count: int
) -> tuple[Floats, NDArray[np.int64]]:
    """`solve_samples` for the models that have a closed form."""
    size, found = form[3], 0
    out, slots = np.empty((count, parameters)), np.empty(count, np.int64)
    drawn, rows = np.empty((size, _BATCH), np.uint32), np.empty(size, np.int64)
    weights, scratch = np.full(size, 1.0), np.empty(SCRATCH)
    for batch in range(0, count, _BATCH):
        _draw_batch(drawn, key, first + batch, size, len(points) - size)
        for sample in range(min(_BATCH, count - batch)):
            for slot in range(size):
                rows[slot] = drawn[slot, sample]
            slots[found] = batch + sample
            found += solve_rows(points, rows, weights, size, form, scratch, out[found])
    return out[:found], slots[:found]
