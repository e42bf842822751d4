"""The launcher for resizing and pyramids."""

from xpcv._typing import Array, DType
from xpcv.backend.cuda.common.launcher import blocks, empty, launch

_MAX_WINDOW = 36  # taps, above which two passes are quicker than one


def _weigh_axis(values: Array, table: tuple[Array, Array], down: bool, dtype: DType) -> Array:
    (count, height, width, channels), (wanted, taps) = values.shape, table[0].shape
    rows, columns = (wanted, width) if down else (height, wanted)
    out, span = empty((count, rows, columns, channels), dtype, values), columns * channels
    arguments = values, out, height, width * channels, rows, span, channels, down, *table, taps
    launch("transform.resize.weigh_axis", count * blocks(rows, 8) * blocks(span, 32), (32, 8), *arguments)
    return out


def resample(stack: Array, rows: tuple[Array, Array], columns: tuple[Array, Array], dtype: DType) -> Array:
    if max(stack.shape[2], columns[0].shape[0]) * stack.shape[3] >= 2**30:
        return NotImplemented
    (height, row_taps), (width, column_taps) = rows[0].shape, columns[0].shape
    if row_taps * column_taps > _MAX_WINDOW:
        return _weigh_axis(_weigh_axis(stack, rows, True, rows[1].dtype), columns, False, dtype)
    count, given_height, given_width, channels = stack.shape
    out, span = empty((count, height, width, channels), dtype, stack), width * channels
    sizes = given_height, given_width * channels, height, span, channels
    arguments = stack, out, *sizes, *rows, row_taps, *columns, column_taps
    launch(
        "transform.resize.weigh_windows", count * blocks(height, 8) * blocks(span, 32), (32, 8), *arguments
    )
    return out
