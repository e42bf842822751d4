"""The kernel for padding. It moves bytes, and so serves every dtype."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array
from xpcv.backend import borders
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import BLOCK, block_start, fetch_block
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import border_index
from xpcv.backend.threads import run_bands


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
    for row in range(start, stop):
        at, to = (row // tall * height + border_index(row % tall - top, height, border)) * span, row * pitch
        for first in range(0, span, BLOCK):
            x = block_start(first, span)
            fetch_block(out, to + pitch + x)
            simd.store(out, to + left + x, simd.load(source, at + x, BLOCK))
        move_columns(source, at, moves, out, to)


@functools.lru_cache(maxsize=32)
def _margin_moves(width: int, columns: tuple[int, int], border: str, size: int) -> NDArray:
    places = np.r_[-columns[0] : 0, width : width + columns[1]]
    return column_moves(places + columns[0], borders.border_index(places, width, border), size)


def pad_stack(stack: NDArray, rows: tuple[int, int], columns: tuple[int, int], border: str) -> NDArray:
    count, height, width, channels = stack.shape
    size, tall, wide = channels * stack.itemsize, height + sum(rows), width + sum(columns)
    if width * size < BLOCK or sum(columns) * size > 2**12:
        return NotImplemented
    out = np.empty((count, tall, wide, channels), stack.dtype)
    geometry = (height, width * size, tall, wide * size), (rows[0], columns[0] * size)
    options = borders.INDEX_BORDERS.index(border), _margin_moves(width, columns, border, size)
    source, target = flat(stack).view(np.uint8), out.reshape(-1).view(np.uint8)
    run_bands(_pad_rows, count * tall, source, *geometry, *options, target, cost=wide * size / 16)
    return out
