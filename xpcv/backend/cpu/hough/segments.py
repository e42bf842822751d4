"""Kernels that trace and erase the runs of edge pixels along lines."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.hough.accumulate import ANY
from xpcv.backend.cpu.hough.line_fitting import FRACTION_BITS, PIECE, count_support, fixed_point
from xpcv.backend.cpu.hough.pixels import append_bits, sort_keys
from xpcv.backend.threads import run_bands

if TYPE_CHECKING:
    from xpcv.hough._line_fitting import Traces

_FIRST, _LAST, _FILLED, _N, _T, _V, _TT, _TV, _NEARBY = range(9)


@helper
def _band(image: NDArray[np.uint8], line: NDArray[np.int64], t: int, tolerance: int) -> tuple[int, int]:
    """The range of v within `tolerance` of a line at step t."""
    center, across = line[1] + line[2] * t, image.shape[1] if line[0] else image.shape[0]
    return max(-((tolerance - center) >> FRACTION_BITS), 0), min(
        ((center + tolerance) >> FRACTION_BITS) + 1, across
    )


@helper
def _supports(image: NDArray[np.uint8], line: NDArray[np.int64], t: int, v: int, spread: int) -> bool:
    code = np.int64(image[np.uint64(t), np.uint64(v)] if line[0] else image[np.uint64(v), np.uint64(t)])
    apart = abs(code - 1 - line[3])
    return (code == ANY) | ((code > 0) & (min(apart, 180 - apart) <= spread))


@kernel
def _trace(
    codes: NDArray[np.uint8],
    shape: tuple[int, ...],
    tracks: tuple[NDArray[np.uint8], NDArray[np.float64], NDArray[np.float64]],
    limits: tuple[int, int, int, int, float],
    runs: NDArray[np.int64],
    lines: NDArray[np.int64],
    start: int,
    stop: int,
) -> None:
    (tolerance, surroundings, spread, min_steps, max_gap), (images, height, width) = limits, shape
    room = max(height, width) + 2 * PIECE & -PIECE
    own, around, found = (
        np.empty((2, room), np.int32),
        np.empty((2, room), np.int32),
        np.empty(room, np.int64),
    )
    for index in range(start, stop):
        slope = tracks[2][index]
        line, step_length = (
            fixed_point(np.int64(tracks[0][index]), tracks[1][index], slope),
            math.sqrt(1 + slope**2),
        )
        lines[index, 0], lines[index, 1], lines[index, 2], lines[index, 3] = line
        place = index * images // len(lines) * height * width, height, width
        steps, count, head = height if line[0] else width, np.int64(0), 0
        count_support(codes, place, line, np.int64(0), steps, tolerance, spread, own)
        for first in range(0, steps, PIECE):
            count = append_bits(found, count, first, simd.bits(simd.load(own, first, PIECE) > 0))
        for tail in range(count):
            if tail + 1 < count and (found[tail + 1] - found[tail] - 1) * step_length <= max_gap:
                continue
            first, last, head = found[head], found[tail], tail + 1
            if last - first + 1 < min_steps:
                continue
            count_support(codes, place, line, first, last + 1, surroundings, spread, around)
            filled = n = t = v = tt = tv = nearby = 0
            for at in range(first, last + 1):
                number, along = own[0, np.uint64(at)], at - first
                total = own[1, np.uint64(at)] + number * (line[1] + line[2] * (at & -PIECE) >> FRACTION_BITS)
                filled, n, t, v = filled + (number > 0), n + number, t + number * along, v + total
                tt, tv = tt + number * along * along, tv + total * along
                nearby += around[0, np.uint64(at)]
            fields, slot = (first, last, filled, n, t, v, tt, tv, nearby), first // min_steps
            for column in range(9):
                runs[index, slot, column] = fields[column]


def trace_runs(
    codes: NDArray[np.uint8],
    tracks: "Traces",
    tolerances: tuple[int, int],
    spread: int,
    min_steps: int,
    max_gap: float,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    if codes.shape[2] < 4:
        return NotImplemented
    lines, steps = np.empty((tracks.slope.size, 4), np.int64), max(codes.shape[1:])
    runs = np.zeros((len(lines), steps // min_steps + 1, 9), np.int64)
    limits = *tolerances, spread, min_steps, max_gap
    arguments = flat(codes), codes.shape, tuple(map(flat, tracks)), limits, runs, lines
    run_bands(_trace, len(lines), *arguments, cost=8 * steps)
    return runs, lines


@kernel
def _erase(codes: NDArray[np.uint8], runs: NDArray[np.int64], tolerance: int, spread: int) -> None:
    for index in range(len(runs)):
        run, image = runs[index], codes[runs[index, 6]]
        for t in range(run[4], run[5] + 1):
            low, high = _band(image, run, t, tolerance)
            for v in range(low, high):
                if _supports(image, run, t, v, spread):
                    image[(t, v) if run[0] else (v, t)] = 0


def erase_runs(
    codes: NDArray[np.uint8], runs: NDArray[np.int64], tolerance: int, spread: int
) -> NDArray[np.uint8]:
    out = codes.copy()
    _erase(out, frozen(runs), tolerance, spread)
    return out


@helper
def _overlaps(ends: NDArray[np.float64], own: int, earlier: int, tolerance: float, most: float) -> bool:
    """`ends` has each segment's first point, its last, its direction and its length."""
    x, y, u, v = ends[earlier, 0], ends[earlier, 1], ends[earlier, 4], ends[earlier, 5]
    x0, y0, x1, y1 = ends[own, 0] - x, ends[own, 1] - y, ends[own, 2] - x, ends[own, 3] - y
    start, stop = y0 * u - x0 * v, y1 * u - x1 * v
    if (start > tolerance) & (stop > tolerance) | (start < -tolerance) & (stop < -tolerance):
        return False
    a, b = (-tolerance - start) / (stop - start + 1e-12), (tolerance - start) / (stop - start + 1e-12)
    start, stop = x0 * u + y0 * v, x1 * u + y1 * v
    c, d = -start / (stop - start + 1e-12), (ends[earlier, 6] - start) / (stop - start + 1e-12)
    return min(max(a, b), max(c, d), 1.0) - max(min(a, b), min(c, d), 0.0) > most


@helper
def _is_significant(run: NDArray[np.int64], share: float, steps_per_observation: float, least: float) -> bool:
    steps = run[_LAST] - run[_FIRST] + 1
    own = min(max(run[_FILLED] / steps, 1e-9), 1 - 1e-9)
    chance = min(max((run[_NEARBY] - run[_N]) / steps * share, 1e-9), 1 - 1e-9)
    entropy = own * math.log(own / chance) + (1 - own) * math.log((1 - own) / (1 - chance))
    return own > chance and entropy * steps / steps_per_observation > least


@kernel
def _select(
    runs: NDArray[np.int64], lines: NDArray[np.int64], rule: tuple[float, ...]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The ends of the segments among (N, slots, 9) runs, and their rows for `erase_runs`."""
    min_length, min_surprise, tolerance, surroundings, steps_per_observation, max_overlap = rule
    keys, count = np.empty(len(runs) * runs.shape[1], np.int64), 0
    for line in range(len(runs)):
        for slot in range(runs.shape[1]):
            keys[count] = line * runs.shape[1] + slot - (runs[line, slot, _FILLED] << 32)
            count += runs[line, slot, _N] > 0
    sort_keys(keys, count)
    ends, kept, rows = np.empty((count, 7)), np.empty((count, 4)), np.empty((count, 6), np.int64)
    passed = total = 0
    for index in range(count):
        line, slot = divmod(keys[index] & 2**32 - 1, runs.shape[1])
        run, steep = runs[line, slot], lines[line, 0]
        t, v, span = run[_T] / run[_N], run[_V] / run[_N], run[_LAST] - run[_FIRST]
        slope = (run[_TV] / run[_N] - t * v) / max(run[_TT] / run[_N] - t * t, 1e-9)
        ends[passed, steep], ends[passed, 2 + steep] = run[_FIRST], run[_LAST]
        ends[passed, 1 - steep], ends[passed, 3 - steep] = v - slope * t, v + slope * (span - t)
        dx, dy = ends[passed, 2] - ends[passed, 0], ends[passed, 3] - ends[passed, 1]
        length, share = math.sqrt(dx * dx + dy * dy), tolerance / (surroundings - tolerance)
        if length < min_length or not _is_significant(run, share, steps_per_observation, min_surprise):
            continue
        ends[passed, 4], ends[passed, 5], ends[passed, 6] = dx / length, dy / length, length
        for earlier in range(passed):
            if _overlaps(ends, passed, earlier, tolerance, max_overlap):
                break
        else:
            for i in range(4):
                kept[total, i], rows[total, i] = ends[passed, i], lines[line, i]
            rows[total, 4], rows[total, 5] = run[_FIRST], run[_LAST]
            total += 1
        passed += 1
    return kept[:total], rows[:total]


def select_runs(
    runs: NDArray[np.int64], lines: NDArray[np.int64], rule: tuple[float, ...]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    ends, rows = _select(frozen(runs), frozen(lines), tuple(rule))
    return ends.reshape(-1, 2, 2), rows
