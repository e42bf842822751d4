"""Kernels for `hough._lines`."""

from typing import Any

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.rows import LANES, copy_row, round_up, store_part
from xpcv.backend.threads import run_bands


@kernel
def _excess_rows(votes: Any, around: int, out: Any, start: int, stop: int) -> None:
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


def excess_votes(votes: Any, around: int) -> Any:
    rows = frozen(votes).reshape(-1, votes.shape[2])
    out = np.empty(rows.shape, np.float32)
    run_bands(_excess_rows, len(rows), rows, around, out, cost=rows.shape[1] / 2)
    return out.reshape(votes.shape)
