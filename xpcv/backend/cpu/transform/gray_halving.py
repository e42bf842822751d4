"""The kernel that halves grey images with four or five taps, in one pass and with no line between.

A block's even and odd pixels are summed down the columns, and then along the row within the registers.
Integers come as pairs in words of twice their size, in which their sums are exact.
"""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import PAIR, is_integer, item_bytes, store_rounded
from xpcv.backend.cpu.common.gathers import slide
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.common.streams import stream
from xpcv.backend.cpu.transform.halving import Axis

_SPAN = 2 * PAIR  # the source's pixels in a block
_END = 8  # and those that the pixels at either end of a row draw on
# The kind of sums comes as the length of a tuple. That is part of its type, so only that kind is compiled.
_FLOATS, _WORDS = 1, 2


@helper
def _weigh(five: tuple[Vector, ...], weights: tuple[float, ...], count: int, is_regular: bool) -> Vector:
    """Regular weights are symmetric, and the outer ones are 1."""
    a, b, c, d, last = five
    if is_regular and count == 4:
        return a + d + (b + c) * weights[1]
    if is_regular:
        return a + last + (b + d) * weights[1] + c * weights[2]
    total = a * weights[0] + b * weights[1] + c * weights[2] + d * weights[3]
    return total + last * weights[4] if count == 5 else total  # type: ignore[return-value]


@helper
def _sum_down(
    way: tuple[int, ...],
    source: NDArray,
    rows: tuple[int, ...],
    weights: tuple[float, ...],
    like: NDArray,
    count: int,
    is_regular: bool,
    x: int,
    lanes: int,
) -> tuple[Vector, Vector]:
    """The sums of the even and of the odd pixels among `lanes` from `x` on."""
    a = simd.reinterpret(simd.load(source, rows[0] + x, lanes), like.dtype)
    b = simd.reinterpret(simd.load(source, rows[1] + x, lanes), like.dtype)
    c = simd.reinterpret(simd.load(source, rows[2] + x, lanes), like.dtype)
    d = simd.reinterpret(simd.load(source, rows[3] + x, lanes), like.dtype)
    e = simd.reinterpret(simd.load(source, rows[4] + x, lanes), like.dtype)
    both, bits = _weigh((a, b, c, d, e), weights, count, is_regular), 8 * item_bytes(source)
    if len(way) == _FLOATS:
        return simd.strided(both, 0, 2), simd.strided(both, 1, 2)
    odd = _weigh((a >> bits, b >> bits, c >> bits, d >> bits, e >> bits), weights, count, is_regular)
    return both - (odd << bits), odd


@kernel
def halve_gray_rows(
    source: NDArray,
    shape: tuple[int, ...],
    way: tuple[int, ...],
    sizes: tuple[int, ...],
    places: NDArray,
    down: NDArray,
    scales: NDArray,
    across: tuple[float, ...],
    ends: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """The arguments are from `plan_gray_halving`."""
    (_, height, width, _), (wanted, lead, first, last) = shape, sizes
    count, tall, is_whole = len(across), len(places), len(way) == _WORDS
    top, y, spoilt = start // tall * height, start % tall, count - 3
    outer, inner = 1.0 if is_whole else across[0], across[1]
    for row in range(start, stop):
        i, to = np.uint64(y), row * wanted
        rows = (
            (top + places[i, 0]) * width,
            (top + places[i, 1]) * width,
            (top + places[i, 2]) * width,
            (top + places[i, 3]) * width,
            (top + places[i, count - 1]) * width,
        )
        weights = down[i, 0], down[i, 1], down[i, 2], down[i, 3], down[i, count - 1]
        scale, is_regular = scales[i, 3], is_whole and first <= y < last
        shifts = is_integer(out) and is_regular and scale == 1 / 64
        # The last lanes of a block lack their neighbours. The next block or the row's end replaces them.
        x = 1 + spoilt - PAIR
        while x < wanted - PAIR:
            x = min(x + PAIR - spoilt, wanted - PAIR)
            stream(source, rows[2] + 2 * x, _SPAN)
            stream(source, rows[3] + 2 * x, _SPAN)
            if count == 5:
                stream(source, rows[4] + 2 * x, _SPAN)
            even, odd = _sum_down(way, source, rows, weights, down, count, is_regular, lead + 2 * x, _SPAN)
            sums = even * outer + odd * inner
            if count == 4:
                sums += slide(even * inner + odd * outer, 1)
            else:
                sums += slide(even * across[2] + odd * inner + slide(even * outer, 1), 1)
            if len(way) == _FLOATS:
                store_rounded(out, to + x, sums, PAIR)
            elif shifts:
                simd.store(out, to + x, (sums + 31 + (sums >> 6 & 1)) >> 6)
            else:
                store_rounded(out, to + x, simd.convert(sums, scales.dtype) * scale, PAIR)
        for end in range(count - 2):
            x = width - _END if end else 0
            left, right = _sum_down(way, source, rows, weights, down, count, is_regular, x, _END)
            a, b = simd.load(ends, _END * end, 4), simd.load(ends, _END * end + 4, 4)
            total = simd.total(simd.where(a != 0, left * a, 0) + simd.where(b != 0, right * b, 0))
            value = simd.convert(simd.splat(total, 1), scales.dtype) * scales[i, end]
            store_rounded(out, to + (wanted - end if end else 0), value, 1)
        top, y = (top + height, 0) if y == tall - 1 else (top, y + 1)


def plan_gray_halving(down: Axis, across: Axis, stack: NDArray) -> tuple[object, ...] | None:
    """The kernel's arguments between the shape and the result, if it can take this."""
    (_, _, width, channels), (wanted, count) = stack.shape, across.places.shape
    is_whole, edges = down.weights.dtype.kind == "u", [0, wanted - 1, wanted - 2]
    lead, outer = int(across.places[1, 0]) - 2, (down.weights[down.first, 0], across.weights[1, 0])
    fits = channels == 1 and count == down.places.shape[1] and 4 <= count <= 5 and wanted > PAIR
    fits &= across.first <= 1 and across.last >= wanted - 1 and lead + 2 * wanted <= width
    offsets = across.places[edges] - np.array([[0], [width - _END], [width - _END]])
    fits &= offsets.min() >= 0 and offsets.max() < _END
    if not fits or not (outer == (1, 1) if is_whole else stack.dtype == down.weights.dtype):
        return None
    ends = np.zeros((3, 2, _END // 2), down.weights.dtype)
    np.add.at(ends, (np.arange(3)[:, None], offsets & 1, offsets >> 1), across.weights[edges])
    scales = frozen(down.scales[:, None] * across.scales[[*edges, 1]])
    sizes = wanted, lead, down.first, down.last
    tables = down.places, down.weights, scales, tuple(map(float, across.weights[1])), flat(ends)
    return (0,) * (_WORDS if is_whole else _FLOATS), sizes, *tables
