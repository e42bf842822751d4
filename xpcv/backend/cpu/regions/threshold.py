"""The kernel for the histogram of Otsu's threshold."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.rows import copy_row, round_up
from xpcv.backend.threads import run_bands


@kernel
def _total_rows(planes: NDArray, frames: NDArray, bins: int, shift: int, start: int, stop: int) -> NDArray:
    width, highest = planes.shape[1], (bins << shift) - 1
    totals = np.zeros((len(frames), bins, 2), np.int64)
    line, steps = np.zeros(round_up(width), np.float32), np.empty(round_up(width), np.int32)
    for row in range(start, stop):
        image = row * len(frames) // len(planes)
        low, span, scale = frames[image]
        copy_row(line, 0, planes[row], 0, width)
        for x in range(0, width, 16):
            values = simd.load(line, x, 16)
            step = simd.minimum(simd.maximum((values - low + span) * scale, 0), highest)
            simd.store(steps, x, simd.where(abs(values) < np.inf, step, -1))
        for x in range(width):
            if steps[x] >= 0:
                totals[image, np.uint64(steps[x] >> shift), 0] += 1
                totals[image, np.uint64(steps[x] >> shift), 1] += steps[x]
    return totals


def level_totals(
    planes: NDArray, low: NDArray, span: NDArray, per_span: float, bins: int, shift: int
) -> NDArray:
    frames = np.stack([low, span, per_span * 2**shift / np.maximum(span, 1e-30)], axis=1)
    rows = frozen(planes).reshape(-1, planes.shape[2])
    first, *others = run_bands(_total_rows, len(rows), rows, frozen(frames), bins, shift, cost=rows.shape[1])
    return sum(others, first)
