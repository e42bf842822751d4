"""Launchers that make tone curves of counts, and map pixels through a table."""

import math

from xpcv._typing import Array, DType
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, empty, launch


def look_up(pixels: Array, table: Array) -> Array:
    out, size = empty(pixels.shape, table.dtype, pixels), math.prod(pixels.shape)
    launch("color.tone.look_up_pixels", blocks(size, 4 * BLOCK), BLOCK, pixels, size, table, out)
    return out


def _table(
    counts: Array, fractions: tuple[float, float] | None, black: float, white: float, dtype: DType
) -> Array:
    out, (dark, bright) = empty(counts.shape, dtype, counts), fractions or (0.0, 1.0)
    launch(
        "color.tone.make_table",
        1,
        BLOCK,
        counts,
        counts.shape[0],
        bool(fractions),
        dark,
        bright,
        black,
        white,
        out,
    )
    return out


def equalizing_table(counts: Array, black: float, white: float, dtype: DType) -> Array:
    return _table(counts, None, black, white, dtype)


def stretching_table(
    counts: Array, fractions: tuple[float, float], black: float, white: float, dtype: DType
) -> Array:
    return _table(counts, fractions, black, white, dtype)
