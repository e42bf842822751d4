"""Launchers for linear filters."""

import math
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each

_TILE_SPAN, _TILE_ROWS = 128, 16
_SHARED_BYTES = 48 * 1024


def correlate_separable(stack: Array, taps_y: Any, taps_x: Any, border: str, dtype: Any) -> Array:
    if (stack.shape[2] + len(taps_x)) * stack.shape[3] >= 2**30:
        return NotImplemented
    return correlate_into(empty(stack.shape, dtype, stack), stack, taps_y, taps_x, border)


def correlate_into(out: Array, stack: Array, taps_y: Any, taps_x: Any, border: str) -> Array:
    count, height, width, channels = stack.shape
    work, size = (
        ("float64", 8) if "float64" in (dtype_name(stack.dtype), dtype_name(out.dtype)) else ("float32", 4)
    )
    across = table(taps_x, work, stack), len(taps_x), INDEX_BORDERS.index(border)
    shared = size * _TILE_ROWS * (_TILE_SPAN + (len(taps_x) - 1) * channels)
    if shared > _SHARED_BYTES:
        down = correlate_separable(stack, taps_y, (1.0,), border, work)
        total = math.prod(stack.shape)
        launch_each("filters.separable.correlate_across", total, down, out, total, width, channels, *across)
        return out
    tiles = count * blocks(height, _TILE_ROWS) * blocks(width * channels, _TILE_SPAN)
    arguments = stack, out, height, width, channels, table(taps_y, work, stack), len(taps_y), *across
    launch("filters.separable.correlate_tiles", tiles, (64, 4), *arguments, shared=shared)
    return out
