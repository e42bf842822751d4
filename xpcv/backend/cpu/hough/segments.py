"""Kernels that trace and erase the runs of edge pixels along lines."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.hough.line_fitting import ANY, FRACTION_BITS
from xpcv.backend.threads import run_bands

if TYPE_CHECKING:
    from xpcv.hough._line_fitting import Tracks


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


@helper
def _hits(
    image: NDArray[np.uint8], line: NDArray[np.int64], t: int, tolerance: int, spread: int
) -> tuple[int, int]:
    """How many pixels support a line at step t, and the sum of their v."""
    low, high = _band(image, line, t, tolerance)
    number = offset = 0
    for v in range(low, high):
        hit = _supports(image, line, t, v, spread)
        number, offset = number + hit, offset + hit * v
    return number, offset


@kernel
def _trace(
    image: NDArray[np.uint8],
    lines: NDArray[np.int64],
    step_lengths: NDArray[np.float64],
    limits: tuple[int, int, int, int, float],
    runs: NDArray[np.int64],
    start: int,
    stop: int,
) -> None:
    tolerance, surroundings, spread, min_steps, max_gap = limits
    for index in range(start, stop):
        line, first, last = lines[index], -1, -1
        steps = image.shape[0] if line[0] else image.shape[1]
        for t in range(steps + 1):
            if t < steps and _hits(image, line, t, tolerance, spread)[0] == 0:
                continue
            if first < 0 or t == steps or (t - last - 1) * step_lengths[index] > max_gap:
                if first >= 0 and last - first + 1 >= min_steps:
                    run = runs[index, first // min_steps]
                    run[0], run[1] = first, last
                    for along in range(last - first + 1):
                        n, v = _hits(image, line, first + along, tolerance, spread)
                        nearby = _hits(image, line, first + along, surroundings, spread)[0]
                        terms = min(n, 1), n, n * along, v, n * along * along, v * along, nearby
                        for column in range(7):
                            run[2 + column] += terms[column]
                first = t
            last = t


def trace_runs(
    codes: NDArray[np.uint8],
    tracks: "Tracks",
    tolerances: tuple[int, int],
    spread: int,
    min_steps: int,
    max_gap: float,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    lines, steps = np.asarray(tracks.fixed_point()[0]), max(codes.shape[1:])
    runs = np.zeros((len(lines), steps // min_steps + 1, 9), np.int64)
    step_lengths, limits = (
        np.sqrt(1 + np.asarray(tracks.slope[0]) ** 2),
        (*tolerances, spread, min_steps, max_gap),
    )
    run_bands(_trace, len(lines), frozen(codes[0]), frozen(lines), step_lengths, limits, runs, cost=8 * steps)
    return runs, lines


@kernel
def _erase(image: NDArray[np.uint8], runs: NDArray[np.int64], tolerance: int, spread: int) -> None:
    for index in range(len(runs)):
        run = runs[index]
        for t in range(run[4], run[5] + 1):
            low, high = _band(image, run, t, tolerance)
            for v in range(low, high):
                if _supports(image, run, t, v, spread):
                    image[(t, v) if run[0] else (v, t)] = 0


def erase_runs(
    codes: NDArray[np.uint8], runs: NDArray[np.int64], tolerance: int, spread: int
) -> NDArray[np.uint8]:
    out = codes.copy()
    _erase(out[0], frozen(runs), tolerance, spread)
    return out
