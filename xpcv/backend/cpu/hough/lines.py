"""Kernels that prepare the accumulator's peaks and suppress duplicate lines."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.rows import LANES, copy_row, round_up, store_part
from xpcv.backend.threads import run_bands

SAMPLES = 8


@kernel
def _excess_rows(
    votes: NDArray[np.int32], around: int, out: NDArray[np.float32], start: int, stop: int
) -> None:
    """Running totals may wrap around; their differences do not."""
    bins = votes.shape[1]
    room = round_up(bins + 2 * around + 1)
    line, totals = np.zeros(room, np.int32), np.zeros(room, np.int32)
    for row in range(start, stop):
        copy_row(line, around, votes[row], 0, bins)
        total = 0
        for i in range(around):
            line[i], line[around + bins + i] = votes[row, 0], votes[row, bins - 1]
        for i in range(bins + 2 * around):
            total += line[i]
            totals[i + 1] = total
        for x in range(0, bins, LANES):
            own = simd.load(line, x + around, LANES)
            beside = simd.load(line, x + around - 1, LANES) + simd.load(line, x + around + 1, LANES)
            others = simd.load(totals, x + 2 * around + 1, LANES) - simd.load(totals, x, LANES) - own
            excess = simd.convert(own + own + beside, np.float32) * 0.25
            store_part(out[row], x, excess - simd.convert(others, np.float32) * (0.5 / around), bins - x)


def excess_votes(votes: NDArray[np.int32], around: int) -> NDArray[np.float32]:
    rows = frozen(votes).reshape(-1, votes.shape[2])
    out = np.empty(rows.shape, np.float32)
    run_bands(_excess_rows, len(rows), rows, around, out, cost=rows.shape[1] / 2)
    return out.reshape(votes.shape)


@kernel
def _suppress(
    alive: NDArray[np.bool_],
    equations: NDArray[np.float64],
    samples: NDArray[np.float64],
    min_distance: float,
    min_cosine: float,
) -> None:
    stayed = np.empty(alive.shape[1], np.int64)
    for image in range(len(alive)):
        own, count = equations[image], 0
        for line in range(alive.shape[1]):
            if not alive[image, line]:
                continue
            points, near = simd.load(samples[image, line], 0, 16), 0
            x, y = simd.strided(points, 0, 2), simd.strided(points, 1, 2)
            for i in range(count):
                cos, sin, rho = own[stayed[i], 0], own[stayed[i], 1], own[stayed[i], 2]
                if abs(cos * own[line, 0] + sin * own[line, 1]) > min_cosine:
                    near |= simd.bits(abs(x * cos + y * sin - rho) < min_distance)
            alive[image, line] = 2 * simd.count_bits(near) <= SAMPLES
            stayed[count] = line
            count += alive[image, line]


def suppress_duplicates(
    alive: NDArray[np.bool_],
    equations: NDArray[np.float64],
    samples: NDArray[np.float64],
    min_distance: float,
    min_cosine: float,
) -> NDArray[np.bool_]:
    out = alive.copy()
    _suppress(out, frozen(equations), frozen(samples), min_distance, min_cosine)
    return out
