"""Launchers for histograms."""

from xpcv.backend.arrays import Array
from xpcv.backend.cuda.launcher import BLOCK, blocks, launch, zeros

_RUN = 8192
_MOST_SHARED_BINS = 8192


def count_bins(stack: Array, ranges: Array | None, bins: int, patch: tuple[int, int]) -> Array:
    count, height, width, channels = stack.shape
    patch = min(patch[0], height), min(patch[1], width)
    counts = zeros((count, blocks(height, patch[0]), blocks(width, patch[1]), channels, bins), "int64", stack)
    table = channels * bins if patch == (height, width) and channels * bins <= _MOST_SHARED_BINS else 0
    arguments = stack, ranges, counts, height, width, channels, bins, *patch, _RUN, table
    launch("counting.count_runs", count * blocks(height * width, _RUN), BLOCK, *arguments, shared=4 * table)
    return counts


def level_totals(planes: Array, frames: Array, bins: int, shift: int) -> Array:
    count, pixels = planes.shape[0], planes.shape[1] * planes.shape[2]
    totals = zeros((count, bins, 2), "int64", planes)
    arguments = planes, frames, totals, pixels, bins, shift, _RUN
    launch("counting.total_runs", count * blocks(pixels, _RUN), BLOCK, *arguments, shared=8 * bins)
    return totals
