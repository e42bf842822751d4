"""Launchers for `regions._threshold`."""

from xpcv._typing import Array
from xpcv.backend.cuda.color.histogram import _RUN
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, launch, zeros


def level_totals(planes: Array, frames: Array, bins: int, shift: int) -> Array:
    count, pixels = planes.shape[0], planes.shape[1] * planes.shape[2]
    totals = zeros((count, bins, 2), "int64", planes)
    arguments = planes, frames, totals, pixels, bins, shift, _RUN
    launch("regions.threshold.total_runs", count * blocks(pixels, _RUN), BLOCK, *arguments, shared=8 * bins)
    return totals
