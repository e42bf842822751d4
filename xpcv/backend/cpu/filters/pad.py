"""The kernel for padding. It moves bits, and so serves every dtype of one size."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array
from xpcv.backend import borders
from xpcv.backend.cpu.common.blocks import copy_items
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import border_index
from xpcv.backend.threads import run_bands

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


@helper
def move_columns(source: NDArray, row: int, moves: NDArray, out: NDArray, to: int) -> None:
    """`moves` is (N, 2): a place in the row of `out`, and the place in that of `source` to copy there."""
    for i in range(len(moves)):
        out[np.uint64(to + moves[i, 0])] = source[np.uint64(row + moves[i, 1])]


def column_moves(targets: NDArray, sources: Array, channels: int) -> NDArray:
    moves = np.stack([targets, sources], axis=1)[:, None] * channels + np.arange(channels)[:, None]
    return frozen(moves.reshape(-1, 2), np.int64)


@kernel
def _pad_rows(
    source: NDArray,
    shape: tuple[int, ...],
    corner: tuple[int, ...],
    border: int,
    moves: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    (height, span, tall, pitch), (top, left) = shape, corner
    first, y = start // tall * height, start % tall
    for to in range(start * pitch + left, stop * pitch, pitch):
        at = (first + border_index(y - top, height, border)) * span
        copy_items(out, to, source, at, span)
        move_columns(source, at, moves, out, to)
        first, y = (first + height, 0) if y == tall - 1 else (first, y + 1)


@functools.lru_cache(maxsize=128)
def margin_moves(width: int, channels: int, columns: tuple[int, int], border: str) -> NDArray:
    """The moves that fill (before, after) `columns` beside a row, from whose start they count."""
    places = np.r_[-columns[0] : 0, width : width + columns[1]]
    return column_moves(places, borders.border_index(places, width, border), channels)


def pad_stack(stack: NDArray, rows: tuple[int, int], columns: tuple[int, int], border: str) -> NDArray:
    count, height, width, channels = stack.shape
    tall, wide, bits = height + sum(rows), width + sum(columns), _UNSIGNED[stack.itemsize]
    if sum(columns) * channels > 2**12:  # the moves would leave the cache
        return NotImplemented
    out = np.empty((count, tall, wide, channels), stack.dtype)
    geometry = (height, width * channels, tall, wide * channels), (rows[0], columns[0] * channels)
    options = borders.INDEX_BORDERS.index(border), margin_moves(width, channels, columns, border)
    source, target = flat(stack).view(bits), out.reshape(-1).view(bits)
    run_bands(_pad_rows, count * tall, source, *geometry, *options, target, cost=out[0, 0].nbytes / 16)
    return out
