"""Kernels that trace and erase the runs of edge pixels along lines."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel, routine
from xpcv.backend.cpu.hough.line_fitting import ANY, FRACTION_BITS, PIECE, count_support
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


@routine
def _count_along(
    pixels: NDArray[np.uint8],
    sizes: tuple[int, ...],
    line: tuple[int, ...],
    steps: tuple[int, int],
    tolerance: int,
    spread: int,
    scratch: NDArray[np.int32],
    out: NDArray[np.int32],
) -> None:
    """For a range of steps: how many pixels support a line, the sum of their v, and bits for where any do."""
    for first in range(steps[0], steps[1], PIECE):
        number, offset, v0 = count_support(pixels, sizes, line, first, tolerance, spread, scratch)
        simd.store(out[0], first, number)
        simd.store(out[1], first, offset + number * v0)
        out[2, first // PIECE] = simd.bits(number > 0)


@kernel
def _trace(
    codes: NDArray[np.uint8],
    lines: NDArray[np.int64],
    step_lengths: NDArray[np.float64],
    limits: tuple[int, int, int, int, float],
    runs: NDArray[np.int64],
    start: int,
    stop: int,
) -> None:
    (tolerance, surroundings, spread, min_steps, max_gap), (images, height, width) = limits, codes.shape
    own, around = (
        np.empty((3, max(height, width) + PIECE), np.int32),
        np.empty((3, max(height, width) + PIECE), np.int32),
    )
    scratch = np.empty(PIECE, np.int32)
    for index in range(start, stop):
        pixels = codes[index * images // len(lines)].reshape(-1)
        line, first, last = (lines[index, 1], lines[index, 2], lines[index, 3]), -1, -1
        sizes = (height, width, width, 1) if lines[index, 0] else (width, height, 1, width)
        _count_along(pixels, sizes, line, (np.int64(0), sizes[0]), tolerance, spread, scratch, own)
        pieces = -(-sizes[0] // PIECE)
        for piece in range(pieces + 1):
            filled = np.int64(np.uint32(own[2, piece])) if piece < pieces else 1  # one more ends the last run
            while filled:
                t = piece * PIECE + simd.lowest_bit(filled)
                filled &= filled - 1
                if first < 0 or piece == pieces or (t - last - 1) * step_lengths[index] > max_gap:
                    if first >= 0 and last - first + 1 >= min_steps:
                        _count_along(
                            pixels, sizes, line, (first, last + 1), surroundings, spread, scratch, around
                        )
                        run = runs[index, first // min_steps]
                        run[0], run[1] = first, last
                        for along in range(last - first + 1):
                            at = np.uint64(first + along)
                            n, v = np.int64(own[0, at]), np.int64(own[1, at])
                            terms = (
                                min(n, 1),
                                n,
                                n * along,
                                v,
                                n * along * along,
                                v * along,
                                np.int64(around[0, at]),
                            )
                            for column in range(7):
                                run[2 + column] += terms[column]
                    first = t
                last = t


def trace_runs(
    codes: NDArray[np.uint8],
    tracks: "Traces",
    tolerances: tuple[int, int],
    spread: int,
    min_steps: int,
    max_gap: float,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    if min(codes.shape[1:]) < 4:
        return NotImplemented
    lines, steps = np.reshape(tracks.fixed_point(), (-1, 4)), max(codes.shape[1:])
    runs = np.zeros((len(lines), steps // min_steps + 1, 9), np.int64)
    step_lengths, limits = (
        np.sqrt(1 + np.ravel(tracks.slope) ** 2),
        (*tolerances, spread, min_steps, max_gap),
    )
    run_bands(_trace, len(lines), frozen(codes), frozen(lines), step_lengths, limits, runs, cost=8 * steps)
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
