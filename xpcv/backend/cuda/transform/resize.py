"""The launcher for resizing and pyramids."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def _weigh_axis(values: Array, table: Any, down: bool, dtype: Any) -> Array:
    (count, height, width, channels), (wanted, taps) = values.shape, table[0].shape
    rows, columns = (wanted, width) if down else (height, wanted)
    out, span = empty((count, rows, columns, channels), dtype, values), columns * channels
    arguments = values, out, height, width * channels, rows, span, channels, down, *table, taps
    launch("transform.resize.weigh_axis", count * blocks(rows, 8) * blocks(span, 32), (32, 8), *arguments)
    return out


def resample(stack: Array, rows: Any, columns: Any) -> Array:
    if max(stack.shape[2], columns[0].shape[0]) * stack.shape[3] >= 2**30:
        return NotImplemented
    return _weigh_axis(_weigh_axis(stack, rows, True, rows[1].dtype), columns, False, stack.dtype)
