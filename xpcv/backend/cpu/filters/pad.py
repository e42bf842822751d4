"""The kernel for padding. It moves bytes, and so serves every dtype."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array
from xpcv.backend import borders
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import copy_items
from xpcv.backend.cpu.common.gathers import shuffle
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import border_index
from xpcv.backend.threads import run_bands

_PIECE = 16  # bytes that one instruction shuffles, on any processor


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
    pieces: NDArray,
    orders: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Sizes along a row are in bytes. The margins come first, since their pieces spill into the row."""
    (height, span, tall, pitch), (top, left) = shape, corner
    first, y = start // tall * height, start % tall
    for to in range(start * pitch + left, stop * pitch, pitch):
        at = (first + border_index(y - top, height, border)) * span
        for i in range(len(pieces)):
            window = simd.load(source, at + pieces[i, 1], _PIECE)
            simd.store(out, to + pieces[i, 0], shuffle(window, simd.load(orders, _PIECE * i, _PIECE)))
        for ahead in (-1, span, span + 63):  # the next row's margins, which its copy would wait for
            simd.prefetch(out, to + pitch + ahead)
        for ahead in (-64, -1):
            simd.prefetch(source, at + 2 * span + ahead)
        copy_items(out, to, source, at, span)
        first, y = (first + height, 0) if y == tall - 1 else (first, y + 1)


@functools.lru_cache(maxsize=128)
def margin_moves(width: int, channels: int, columns: tuple[int, int], border: str) -> NDArray:
    """The moves that fill (before, after) `columns` beside a row, from whose start they count."""
    places = np.r_[-columns[0] : 0, width : width + columns[1]]
    return column_moves(places, borders.border_index(places, width, border), channels)


@functools.lru_cache(maxsize=128)
def _margin_pieces(width: int, pixel: int, columns: tuple[int, int], border: str) -> tuple[NDArray, NDArray]:
    """`margin_moves` as shuffles of bytes, from the outside in: their places, and the order of each."""
    moves, before = margin_moves(width, pixel, columns, border).tolist(), columns[0] * pixel
    pieces, orders = [], []
    for side, step in ((moves[:before], 1), (moves[before:][::-1], -1)):
        at = 0
        while at < len(side):
            sources = [source for _, source in side[at : at + _PIECE]]
            while max(sources) - min(sources) >= _PIECE:
                sources.pop()
            base = min(*sources, width * pixel - _PIECE)
            pieces.append((side[at][0] - (_PIECE - 1) * (step < 0), base))
            orders += ([source - base for source in sources] + [0] * (_PIECE - len(sources)))[::step]
            at += len(sources)
    return frozen(np.reshape(pieces, (-1, 2)), np.int64), frozen(np.array(orders, np.uint8))


def pad_stack(stack: NDArray, rows: tuple[int, int], columns: tuple[int, int], border: str) -> NDArray:
    count, height, width, channels = stack.shape
    tall, wide, pixel = height + sum(rows), width + sum(columns), channels * stack.itemsize
    if sum(columns) * channels > 2**12 or width * pixel < _PIECE:  # so many pieces would leave the cache
        return NotImplemented
    out = np.empty((count, tall, wide, channels), stack.dtype)
    geometry = (height, width * pixel, tall, wide * pixel), (rows[0], columns[0] * pixel)
    options = borders.INDEX_BORDERS.index(border), *_margin_pieces(width, pixel, columns, border)
    source, target = flat(stack).view(np.uint8), out.reshape(-1).view(np.uint8)
    run_bands(_pad_rows, count * tall, source, *geometry, *options, target, cost=out[0, 0].nbytes / 16)
    return out
