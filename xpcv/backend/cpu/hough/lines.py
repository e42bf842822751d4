"""Kernels that find the accumulator's peaks and suppress duplicate lines."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import accumulate, copy_items
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.hough.pixels import SLACK, append_bits
from xpcv.backend.threads import run_bands

SAMPLES = 8
_LOW = 2**32 - 1


@helper
def _excess_row(line: NDArray[np.int32], bins: int, around: int, totals: NDArray, out: NDArray) -> None:
    """`excess_votes` of the bins from `around` on, between two zeros each side. Totals may wrap around."""
    for i in range(around):
        line[i], line[around + bins + i] = line[around], line[around + bins - 1]
    before = simd.splat(np.int32(0), 16)
    for x in range(0, bins + 2 * around, 16):
        sums, before = accumulate(simd.load(line, x, 16), before, 1)
        simd.store(totals, x + 1, sums)
    for x in range(around, around + bins, 16):
        own, beside = simd.load(line, x, 16), simd.load(line, x - 1, 16) + simd.load(line, x + 1, 16)
        others = simd.load(totals, x + around + 1, 16) - simd.load(totals, x - around, 16) - own
        excess = simd.convert(own + own + beside, np.float32) * 0.25
        simd.store(out, x - around + 2, excess - simd.convert(others, np.float32) * (0.5 / around))
    simd.store(out, bins + 2, simd.splat(np.float32(0), 16))


@kernel
def _list_peaks(
    votes: NDArray[np.int32], around: int, keys: NDArray[np.int64], start: int, stop: int
) -> np.int64:
    """Each peak as a key that sorts the strongest first: its height's bits negated, and its bin.

    Returns how many. Two rings hold the latest five rows: their running maxima, and the bins that lead them.
    """
    (angles, bins), count = votes.shape, np.int64(0)
    pitch = bins + 2 * around + 80 & -16
    line, totals, excess = np.zeros(pitch, np.int32), np.zeros(pitch, np.int32), np.zeros(pitch, np.float32)
    maxima, leaders = np.zeros(5 * pitch, np.float32), np.zeros(5 * pitch, np.float32)
    top, upper, middle, lower, bottom = 0, pitch, 2 * pitch, 3 * pitch, 4 * pitch
    for row in range(start - 2, stop + 2):
        top, upper, middle, lower, bottom = upper, middle, lower, bottom, top
        if 0 <= row < angles:
            copy_items(line, around, votes, row * bins, bins)
            _excess_row(line, bins, around, totals, excess)
        elif row == angles:
            excess = np.zeros(pitch, np.float32)
        listed = count
        for x in range(0, bins, 64):
            own = simd.load(excess, x + 2, 64)
            earlier = simd.maximum(simd.load(excess, x, 64), simd.load(excess, x + 1, 64))
            later = simd.maximum(simd.load(excess, x + 3, 64), simd.load(excess, x + 4, 64))
            simd.store(maxima, bottom + x, simd.maximum(own, simd.maximum(earlier, later)))
            simd.store(leaders, bottom + x, simd.where((own > earlier) & (own >= later), own, 0))
            own = simd.load(leaders, middle + x, 64)
            earlier = simd.maximum(simd.load(maxima, top + x, 64), simd.load(maxima, upper + x, 64))
            later = simd.maximum(simd.load(maxima, lower + x, 64), simd.load(maxima, bottom + x, 64))
            if row >= start + 2:
                count = append_bits(keys, count, x, simd.bits((own > 0) & (own > earlier) & (own >= later)))
        for i in range(listed, count):
            height = simd.reinterpret(simd.load(leaders, middle + keys[np.uint64(i)], 1), np.int32)[0]
            keys[np.uint64(i)] += (row - 2) * bins - (height << 32)
    return count


def rank_bins(votes: NDArray[np.int32], around: int, radius: int, count: int) -> NDArray[np.int32]:
    _, angles, bins = votes.shape
    if radius != 2:
        return NotImplemented

    def strongest(image: NDArray[np.int32], start: int, stop: int) -> NDArray[np.int64]:
        keys = np.empty(((stop - start) // 3 + 1) * (bins // 3 + 1) + SLACK, np.int64)
        keys = keys[: _list_peaks(image, around, keys, start, stop)]
        return np.partition(keys, count)[:count] if len(keys) > count else keys

    found = [np.concatenate(run_bands(strongest, angles, image, cost=bins)) for image in frozen(votes)]
    out = np.full((len(found), min(count, max(map(len, found)))), -1, np.int32)
    for slots, keys in zip(out, found, strict=True):
        slots[: len(keys)] = np.sort(keys)[:count] & _LOW
    return out


@kernel
def _suppress(
    alive: NDArray[np.bool_],
    equations: NDArray[np.float64],
    samples: NDArray[np.float64],
    min_distance: float,
    min_cosine: float,
) -> None:
    stayed, count = np.empty(len(alive), np.int64), 0
    for line in range(len(alive)):
        if not alive[line]:
            continue
        points, near = simd.load(samples, 2 * SAMPLES * line, 16), 0
        x, y = simd.strided(points, 0, 2), simd.strided(points, 1, 2)
        for i in range(count):
            other = simd.load(equations, 3 * stayed[i], 3)
            if abs(other[0] * equations[line, 0] + other[1] * equations[line, 1]) > min_cosine:
                near |= simd.bits(abs(x * other[0] + y * other[1] - other[2]) < min_distance)
        alive[line], stayed[count] = 2 * simd.count_bits(near) <= SAMPLES, line
        count += alive[line]


def suppress_duplicates(
    alive: NDArray[np.bool_],
    equations: NDArray[np.float64],
    samples: NDArray[np.float64],
    min_distance: float,
    min_cosine: float,
) -> NDArray[np.bool_]:
    out = alive.copy()
    for arrays in zip(out, frozen(equations), frozen(samples), strict=True):
        _suppress(*arrays, min_distance, min_cosine)
    return out
