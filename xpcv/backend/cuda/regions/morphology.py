"""Launchers for erosion, dilation and the distance transform."""

import numpy as np

from xpcv.backend.arrays import Array, dtype_name
from xpcv.backend.cuda.launcher import BLOCK, blocks, empty, launch, table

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
        "morphology.disc_extremes", grid, threads, stack, out, height, span, channels, *disc, shared=shared
    )
    return out


def distance_to_false(planes: Array) -> Array:
    count, height, width = planes.shape
    stacked, pieces = blocks(height, 32), blocks(width, 32)
    words, least = (
        empty((count, stacked, width), "uint32", planes),
        empty((count, height, pieces), "int32", planes),
    )
    down, out = empty(planes.shape, "int32", planes), empty(planes.shape, "float32", planes)
    for kernel, rows, *arrays in (
        ("pack_columns", stacked, planes, words),
        ("down_columns", height, words, down, least),
        ("along_rows", height, down, least, out),
    ):
        launch(f"morphology.{kernel}", count * blocks(rows, 8) * pieces, (32, 8), *arrays, height, width)
    return out
