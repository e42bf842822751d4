"""Launchers for histograms of oriented gradients."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each


def cell_histograms(stack: Array, cell: int, bins: int, signed: bool, tie: float) -> Array:
    count, height, width, channels = stack.shape
    pixels = count * height * width
    polar = empty(2 * pixels, "float32", stack)
    arguments = stack, polar, pixels, height, width, channels, bins, signed, tie
    launch_each("features.hog.polar_gradients", pixels, *arguments)
    out = empty((count, height // cell, width // cell, bins), "float32", stack)
    total = math.prod(out.shape)
    launch_each("features.hog.gather_cells", total, polar, out, total, height, width, cell, bins)
    return out


def normalize_blocks(cells: Array, block: int, clip: float) -> Array:
    count, height, width, bins = cells.shape
    out = empty((count, height - block + 1, width - block + 1, block * block * bins), "float32", cells)
    total = math.prod(out.shape[:3])
    launch_each(
        "features.hog.normalize_each_block", 32 * total, cells, out, total, height, width, bins, block, clip
    )
    return out
