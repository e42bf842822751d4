"""The kernel that enlarges integer images.

It walks down a few rows of one vector's width, so the weights across and the sums that the rows share stay in
registers.
"""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import copy_items, store_rounded
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.cpu.common.shuffles import WIDTH, pick
from xpcv.backend.cpu.common.simd import Vector

_ROWS = 32
_TAPS = (2, 4) if WIDTH > 8 else (4,)  # in narrow vectors, two taps are quicker by whole rows
_Table = tuple[NDArray, NDArray]


@helper
def _sum_across(
    source: NDArray, at: int, channels: int, order: Vector, weights: tuple[Vector, ...], taps: int
) -> Vector:
    total = pick(simd.convert(simd.load(source, at, WIDTH), np.float32), order) * weights[0]
    for tap in range(1, taps):
        total += (
            pick(simd.convert(simd.load(source, at + tap * channels, WIDTH), np.float32), order)
            * weights[tap]
        )
    return total


@kernel
def enlarge_rows(
    source: NDArray,
    shape: tuple[int, ...],
    each_tap: tuple[int, ...],
    wanted: int,
    step: int,
    firsts: NDArray,
    down: NDArray,
    bases: NDArray,
    orders: NDArray,
    across: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """The arguments are from `plan_enlarging`. The taps come as a tuple, whose length is part of its type."""
    _, height, width, channels = shape
    span, tall, taps = width * channels, len(firsts), len(each_tap)
    stride = span // len(bases) + 1
    # Rows of the result may all fall on one set of the cache, and those of this tile do not.
    pitch = ((wanted + WIDTH) // 64 + 1 | 1) * 64
    tile = np.empty(_ROWS * pitch + 64, out.dtype)
    origin = to_cache_line(tile)
    while start < stop:
        image, top = start // tall, start % tall
        count = min(_ROWS, tall - top, stop - start)
        corner = (image * height + firsts[top]) * span
        # The processor cannot follow so many rows at once, so the next ones are fetched in order.
        fresh = (image * height + firsts[top + count - 1] + taps) * span
        for i in range(len(bases)):
            at, entry = corner + bases[np.uint64(i)], i * taps * WIDTH
            weights = (
                simd.load(across, entry, WIDTH),
                simd.load(across, entry + WIDTH, WIDTH),
                simd.load(across, entry + (taps - 2) * WIDTH, WIDTH),
                simd.load(across, entry + (taps - 1) * WIDTH, WIDTH),
            )
            a = b = c = d = simd.splat(np.float32(0), WIDTH)
            to, y = origin + i * step, top
            for row in range(firsts[top], firsts[top + count - 1] + taps):
                order = simd.load(orders, i * WIDTH, WIDTH)  # here, or LLVM takes the shuffle apart
                a, b, c, d = b, c, d, _sum_across(source, at, channels, order, weights, taps)
                simd.prefetch(source, fresh)
                at, fresh = at + span, fresh + stride
                while y < top + count and firsts[np.uint64(y)] + taps - 1 == row:
                    entry = y * taps
                    if taps == 2:
                        total = c * simd.load(down, entry, 1)[0] + d * simd.load(down, entry + 1, 1)[0]
                    else:
                        total = a * simd.load(down, entry, 1)[0] + b * simd.load(down, entry + 1, 1)[0]
                        total = (
                            total
                            + c * simd.load(down, entry + 2, 1)[0]
                            + d * simd.load(down, entry + 3, 1)[0]
                        )
                    store_rounded(tile, to, total, WIDTH)
                    to, y = to + pitch, y + 1
        for y in range(count):
            copy_items(out, (start + y) * wanted, tile, origin + y * pitch, wanted)
        start += count


def _in_step(places: NDArray, weights: NDArray, size: int) -> _Table | None:
    """A table as the first of each item's pixels, and the weights of that one and those that follow."""
    taps = places.shape[1]
    least = np.min(places, axis=1, where=weights != 0, initial=size - taps).astype(np.int64)
    firsts = np.minimum.accumulate(least[::-1])[::-1]
    offsets = np.where(weights == 0, 0, places - firsts[:, None])
    if firsts[0] < 0 or offsets.max() >= taps:
        return None
    moved = np.zeros_like(weights)
    np.add.at(moved, (np.arange(len(places))[:, None], offsets), weights)
    return firsts, moved


def plan_enlarging(rows: _Table, columns: _Table, stack: NDArray) -> tuple[object, ...] | None:
    """The kernel's arguments between the shape and the result, if it can take this.

    It takes no floats, since a NaN would spread through the weights of zero, and no growth by more than the
    number of taps, where the sums down are most of the work and are quicker by whole rows.
    """
    (_, height, width, channels), taps = stack.shape, rows[0].shape[1]
    wanted, last = len(columns[0]) * channels, (width - taps + 1) * channels - WIDTH
    fits = stack.dtype.kind == "u" and rows[1].dtype == np.float32 and height <= len(rows[0]) <= taps * height
    if not fits or taps not in _TAPS or columns[0].shape[1] != taps or channels > WIDTH or last < 0:
        return None
    if not (down := _in_step(*rows, height)) or not (across := _in_step(*columns, width)):
        return None
    # Vectors of whole pixels reach less far in the source. The next one overwrites their spare lanes.
    for step in (WIDTH, WIDTH - WIDTH % channels):
        elements = np.arange(0, wanted, step)[:, None] + np.minimum(np.arange(WIDTH), step - 1)
        x, channel = np.divmod(np.minimum(elements, wanted - 1), channels)
        places = across[0][x] * channels + channel
        bases = np.minimum(places.min(axis=1), last)
        if (orders := places - bases[:, None]).max() < WIDTH:
            along = frozen(bases), flat(orders, np.int32), flat(across[1][x].mT)
            return (0,) * taps, wanted, step, frozen(down[0]), flat(down[1]), *along
    return None
