"""Launchers that make tone curves of counts, and map pixels through a table."""

import math

from xpcv._typing import Array, DType
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, empty, launch


def look_up(pixels: Array, tables: Array) -> Array:
    out, (count, entries) = empty(pixels.shape, tables.dtype, pixels), tables.shape
    size = math.prod(pixels.shape) // count
    each = blocks(size, 4 * BLOCK)
    launch("color.tone.look_up_pixels", count * each, BLOCK, pixels, size, each, tables, entries, out)
    return out


def _tables(
    counts: Array, fractions: tuple[float, float] | None, black: float, white: float, dtype: DType
) -> Array:
    out, (dark, bright) = empty(counts.shape, dtype, counts), fractions or (0.0, 1.0)
    launch(
        "color.tone.make_table",
        counts.shape[0],
        BLOCK,
        counts,
        counts.shape[1],
        bool(fractions),
        dark,
        bright,
        black,
        white,
        out,
    )
    return out


def equalizing_tables(counts: Array, black: float, white: float, dtype: DType) -> Array:
    return _tables(counts, None, black, white, dtype)


def stretching_tables(
    counts: Array, fractions: tuple[float, float], black: float, white: float, dtype: DType
) -> Array:
    return _tables(counts, fractions, black, white, dtype)
