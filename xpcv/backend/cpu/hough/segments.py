"""Kernels that trace and erase the runs of edge pixels along lines."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.hough.accumulate import ANY
from xpcv.backend.cpu.hough.line_fitting import FRACTION_BITS, PIECE, count_support
from xpcv.backend.cpu.hough.pixels import append_bits
from xpcv.backend.threads import run_bands

if TYPE_CHECKING:
    from xpcv.hough._line_fitting import Traces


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
    lines: NDArray[np.int64],
    step_lengths: NDArray[np.float64],
    limits: tuple[int, int, int, int, float],
    runs: NDArray[np.int64],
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
        line = lines[index, 0], lines[index, 1], lines[index, 2], lines[index, 3]
        place = index * images // len(lines) * height * width, height, width
        steps, count, head = height if line[0] else width, np.int64(0), 0
        count_support(codes, place, line, np.int64(0), steps, tolerance, spread, own)
        for first in range(0, steps, PIECE):
            count = append_bits(found, count, first, simd.bits(simd.load(own, first, PIECE) > 0))
        for tail in range(count):
            if tail + 1 < count and (found[tail + 1] - found[tail] - 1) * step_lengths[index] <= max_gap:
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
    lines, steps = np.reshape(tracks.fixed_point(), (-1, 4)), max(codes.shape[1:])
    runs = np.zeros((len(lines), steps // min_steps + 1, 9), np.int64)
    step_lengths, limits = (
        np.sqrt(1 + np.ravel(tracks.slope) ** 2),
        (*tolerances, spread, min_steps, max_gap),
    )
    arguments = flat(codes), codes.shape, frozen(lines), step_lengths, limits, runs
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


@kernel
def _overlap_each(ends: NDArray[np.float64], tolerance: float, max_overlap: float, out: NDArray) -> None:
    for earlier in range(len(ends)):
        x, y = ends[earlier, 0], ends[earlier, 1]
        length = math.hypot(ends[earlier, 2] - x, ends[earlier, 3] - y)
        u, v = (ends[earlier, 2] - x) / length, (ends[earlier, 3] - y) / length
        for own in range(earlier + 1, len(ends)):
            x0, y0, x1, y1 = ends[own, 0] - x, ends[own, 1] - y, ends[own, 2] - x, ends[own, 3] - y
            start, stop = y0 * u - x0 * v, y1 * u - x1 * v
            if min(start, stop) > tolerance or max(start, stop) < -tolerance:
                continue
            a, b = (-tolerance - start) / (stop - start + 1e-12), (tolerance - start) / (stop - start + 1e-12)
            start, stop = x0 * u + y0 * v, x1 * u + y1 * v
            c, d = -start / (stop - start + 1e-12), (length - start) / (stop - start + 1e-12)
            out[own] |= min(max(a, b), max(c, d), 1.0) - max(min(a, b), min(c, d), 0.0) > max_overlap


def overlaps_earlier(ends: NDArray[np.float64], tolerance: float, max_overlap: float) -> NDArray[np.bool_]:
    out = np.zeros(len(ends), bool)
    _overlap_each(frozen(ends).reshape(-1, 4), tolerance, max_overlap, out)
    return out
