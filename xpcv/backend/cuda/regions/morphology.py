"""The launcher for erosion and dilation."""

import numpy as np

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, empty, launch

_SPAN = 1024
_LONGEST_LINE = 3072  # two lines of 8 bytes a pixel fill the shared memory that every GPU has


def extreme_in_disc(stack: Array, growth: tuple[int, ...], greatest: bool) -> Array:
    (count, height, width, channels), margin = stack.shape, sum(growth) * stack.shape[3]
    span = width * channels
    if (length := min(span, _SPAN + 2 * margin)) > _LONGEST_LINE or span >= 2**30:
        return NotImplemented
    out, grid = empty(stack.shape, stack.dtype, stack), count * height * blocks(span, _SPAN)
    disc = table(growth, "int32", stack), len(growth), _SPAN, margin, greatest
    threads, shared = (
        min(BLOCK, 32 * blocks(length, 32)),
        2 * length * np.dtype(dtype_name(stack.dtype)).itemsize,
    )
    launch(
        "regions.morphology.disc_extremes",
        grid,
        threads,
        stack,
        out,
        height,
        span,
        channels,
        *disc,
        shared=shared,
    )
    return out
