"""A warp that only scales and shifts, as a resize."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import kernel
from xpcv.backend.cpu.common.rows import NEAREST, border_index
from xpcv.backend.cpu.transform.blocks import (
    CONSTANT,
    has_value,
)
from xpcv.backend.cpu.transform.resize import plan_both, run_plan


@kernel
def _axis_table(
    step: float, shift: float, wanted: int, size: int, samples: int, border: int, limits: tuple[float, ...]
) -> tuple[NDArray, NDArray, NDArray]:
    """One axis of an upright warp as a table for `resample`, and which of its pixels are not the fill."""
    taps = int(2 * abs(step) * (samples - 1) / samples) + 3
    places, weights = np.zeros((wanted, taps), np.int32), np.zeros((wanted, taps), np.float32)
    known, shape, snap = np.zeros(wanted, np.bool_), (1, 1, size, 1), limits[0]
    for x in range(wanted):
        known[x] = has_value(step * x + shift, 0.0, shape, border, limits)
        first, total = math.floor(step * x + shift - abs(step) * (samples - 1) / samples + snap), 0
        for i in range(1 - samples, samples if known[x] else 0):
            u = step * x + shift + i / samples * step
            if known[x] and has_value(u, 0.0, shape, border, limits):
                tap, weight = max(math.floor(u + snap) - first, 0), samples - abs(i)
                part = u - first - tap if u - first - tap >= snap else 0.0
                weights[x, tap] += weight * (1 - part)
                weights[x, tap + 1] += weight * part
                total += weight
        middle = math.floor(step * x + shift + snap)  # idle taps point here, and so bring in no NaN
        for tap in range(taps):
            place = first + tap if weights[x, tap] else middle
            places[x, tap] = border_index(place, size, NEAREST if border == CONSTANT else border)
            weights[x, tap] /= max(total, 1)
    return places, weights, known


def resample_upright(
    stack: NDArray,
    m: NDArray,
    samples: list[int],
    border: int,
    fill: NDArray,
    limits: tuple[float, ...],
    out: NDArray,
) -> None:
    tables, inside = [], []
    for axis, step, shift, count in ((1, m[4], m[5], samples[1]), (2, m[0], m[2], samples[0])):
        places, weights, known = _axis_table(
            step, shift, out.shape[axis], stack.shape[axis], count, border, limits
        )
        ends = np.flatnonzero(known)
        inside.append(part := slice(ends[0], ends[-1] + 1) if len(ends) else slice(0, 0))
        taps = weights.shape[1] - (not weights[:, -1].any())
        tables.append((places[part, :taps], weights[part, :taps]))
    rows, columns = inside
    for margin in (
        out[:, : rows.start],
        out[:, rows.stop :],
        out[:, rows, : columns.start],
        out[:, rows, columns.stop :],
    ):
        margin[...] = np.tile(fill, (margin.shape[2], 1)) if fill.any() else 0
    if rows.stop and columns.stop:
        out[:, rows, columns] = run_plan(
            stack, tables[0], tables[1], plan_both(tables[0], tables[1], stack), stack.dtype
        )
