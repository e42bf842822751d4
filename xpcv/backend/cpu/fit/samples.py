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

_WORD = 2**32 - 1
_BATCH = 64
_LANE_NUMBERS = np.arange(16, dtype=np.uint32)


@helper
def _scramble(word: int | Vector) -> int | Vector:
    word = ((word ^ (word >> 15)) * 0x2C1B3C6D) & _WORD
    word = ((word ^ (word >> 12)) * 0x297A2D39) & _WORD
    return word ^ (word >> 15)


@helper
def _draw_batch(drawn: NDArray[np.uint32], key: int, first: int, size: int, spare: int) -> None:
    """Row `slot` of `drawn` gets that member of each sample."""
    for at in range(0, _BATCH, 16):
        stream = _scramble((simd.load(_LANE_NUMBERS, 0, 16) + (first + at)) ^ key)
        for slot in range(size):
            word = simd.convert(_scramble(stream + slot * 0x9E3779B9), np.uint64)
            rows = simd.convert(word * np.uint32(slot + spare + 1) >> 32, np.uint32)
            for earlier in range(slot):
                rows = simd.where(rows == simd.load(drawn, earlier * _BATCH + at, 16), spare + slot, rows)
            simd.store(drawn, slot * _BATCH + at, rows)


@routine
def solve_homography_samples(
    points: Floats, min_area: float, key: int, first: int, count: int
) -> tuple[Floats, NDArray[np.int64]]:
    """The models that the samples give, and each one's place among all that they might have given."""
    out, slots, found = np.empty((count, 9)), np.empty(count, np.int64), 0
    drawn, samples, solved = (
        np.empty((4, _BATCH), np.uint32),
        np.empty((4, _BATCH, 4)),
        np.empty((10, _BATCH)),
    )
    for batch in range(0, count, _BATCH):
        _draw_batch(drawn, key, first + batch, 4, len(points) - 4)
        size, sound = min(_BATCH, count - batch), 0
        for sample in range(_BATCH):
            for slot in range(4):
                simd.store(
                    samples, 4 * (slot * _BATCH + sample), simd.load(points, 4 * drawn[slot, sample], 4)
                )
        for at in range(0, size, 8):
            sound |= four_point(samples, min_area, solved, at) << at
        for at in range(9 * _BATCH, 9 * _BATCH + size, 8):  # on its own, this waits for nothing
            simd.store(solved, at, 1 / simd.sqrt(simd.load(solved, at, 8)))
        while sound and simd.lowest_bit(sound) < size:
            lane, sound = np.uint64(simd.lowest_bit(sound)), sound & sound - 1
            scale = solved[9, lane]
            for entry in range(9):
                out[np.uint64(found), entry] = solved[entry, lane] * scale
            slots[found], found = batch + np.int64(lane), found + 1
    return out[:found], slots[:found]


@routine
def solve_epipolar_samples(
    points: Floats, plane: Floats, min_area: float, key: int, first: int, size: int, count: int
) -> tuple[Floats, NDArray[np.int64]]:
    """Likewise. `plane` is empty, or the homography that the fundamental matrices must agree with."""
    each, found = 1 if len(plane) else 3, 0
    out, slots = np.empty((each * count, 9)), np.empty(each * count, np.int64)
    drawn, rows = np.empty((size, _BATCH), np.uint32), np.empty(size, np.int64)
    values, models = points.reshape(-1), out.reshape(-1)
    for batch in range(0, count, _BATCH):
        _draw_batch(drawn, key, first + batch, size, len(points) - size)
        for sample in range(min(_BATCH, count - batch)):
            start = found
            for slot in range(size):
                rows[slot] = drawn[slot, sample]
            for root in range(each):
                out[start + root, 0] = np.nan
            if len(plane):
                plane_and_two_points(values, rows, plane, models, 9 * start)
            else:
                seven_point(values, rows, min_area, models, 9 * start)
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
    """Likewise, for the models that have a closed form."""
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
            found += _solve_into(points, rows, weights, form, scratch, out, found)
    return out[:found], slots[:found]


@helper
def _solve_into(
    points: Floats,
    rows: NDArray[np.int64],
    weights: Floats,
    form: Form,
    scratch: Floats,
    out: Floats,
    at: int,
) -> bool:
    """In a helper, the view of a row counts no reference."""
    return solve_rows(points, rows, weights, len(rows), form, scratch, out[at])
