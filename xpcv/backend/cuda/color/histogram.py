"""Launchers for histograms."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, launch, zeros

_RUN = 8192
_MAX_SHARED_BINS = 8192


def count_bins(stack: Array, ranges: Array | None, bins: int, patch: tuple[int, int]) -> Array:
    count, height, width, channels = stack.shape
    patch = min(patch[0], height), min(patch[1], width)
    counts = zeros((count, blocks(height, patch[0]), blocks(width, patch[1]), channels, bins), "int64", stack)
    table = channels * bins if patch == (height, width) and channels * bins <= _MAX_SHARED_BINS else 0
    arguments = stack, ranges, counts, height, width, channels, bins, *patch, _RUN, table
    launch(
        "color.histogram.count_runs",
        count * blocks(height * width, _RUN),
        BLOCK,
        *arguments,
        shared=4 * table,
    )
    return counts
