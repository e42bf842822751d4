"""The kernel for resampling that steps by two pixels: resizing to a half, and pyramids.

Sums down the columns are split into those of the even and the odd pixels, so that no sum along a row is
wasted. Integers whose weights are small whole numbers, but for a factor, are summed in twice their bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import fetch_lanes, is_integer, item_bytes, store_rounded, store_some
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import round_up, to_cache_line
from xpcv.backend.cpu.common.shuffles import every_other_pixel
from xpcv.backend.cpu.common.simd import Vector

LANES = 64
_Short = tuple[tuple[int, ...], tuple[float, ...]]


class Axis(NamedTuple):
    """A table whose weights are to be multiplied by `scales`.

    Its items `first` to `last` step by two and share their weights, which are symmetric.
    """

    places: NDArray
    weights: NDArray
    scales: NDArray
    first: int
    last: int


def _regular_part(places: NDArray, weights: NDArray) -> tuple[int, int] | None:
    (wanted, taps), middle = places.shape, len(places) // 2
    steps = places[middle, 0] + 2 * (np.arange(wanted)[:, None] - middle) + np.arange(taps)
    regular = np.flatnonzero(np.all((places == steps) & (weights == weights[middle, ::-1]), axis=1))
    is_run = taps > 2 and len(regular) > wanted // 2 and regular[-1] - regular[0] + 1 == len(regular)
    return (int(regular[0]), int(regular[-1]) + 1) if is_run else None


def _whole_weights(weights: NDArray, dtype: np.dtype) -> tuple[NDArray, NDArray] | None:
    """Whole numbers that add up to 16 at most, of twice the size of `dtype`, and each row's factor."""
    least = np.min(weights, axis=1, where=weights > 0, initial=1)
    whole = np.rint(weights / least[:, None])
    fits = np.allclose(whole * least[:, None], weights) and whole.min() >= 0 and whole.sum(axis=1).max() <= 16
    return (whole.astype(f"u{2 * dtype.itemsize}"), least) if fits else None


def plan_halving(tables: tuple[tuple[NDArray, NDArray], ...], dtype: np.dtype) -> list[Axis] | None:
    """The axes down and across, if both tables halve."""
    parts = [part for table in tables if (part := _regular_part(*table))]
    if len(parts) < 2:
        return None
    factored = [
        each for _, weights in tables if dtype.kind == "u" and (each := _whole_weights(weights, dtype))
    ]
    if len(factored) < 2:
        factored = [(weights, np.ones_like(weights[:, 0])) for _, weights in tables]
    return [
        Axis(frozen(places), frozen(weights), frozen(scales), *part)
        for (places, _), (weights, scales), part in zip(tables, factored, parts, strict=True)
    ]


@helper
def _load(values: NDArray, at: int, like: NDArray) -> Vector:
    return simd.convert(simd.load(values, at, LANES), like.dtype)


@helper
def _in_registers(starts: NDArray, weights: NDArray) -> _Short:
    """Four or five symmetric taps, from the outside in. Loops cannot keep an array's items in registers."""
    last = len(starts) - 1
    return (starts[0], starts[last], starts[1], starts[last - 1], starts[2]), (
        weights[0],
        weights[1],
        weights[2],
    )


@helper
def _weigh(values: NDArray, x: int, starts: NDArray, weights: NDArray, short: _Short, count: int) -> Vector:
    """`count` is the number of taps if `short` holds them, and otherwise 0."""
    (a, b, c, d, middle), (outer, inner, central) = short
    if count:
        total = (_load(values, a + x, weights) + _load(values, b + x, weights)) * outer
        total += (_load(values, c + x, weights) + _load(values, d + x, weights)) * inner
        return total + _load(values, middle + x, weights) * central if count == 5 else total
    total = _load(values, starts[0] + x, weights) * weights[0]
    for tap in range(1, len(starts)):
        total += _load(values, starts[np.uint64(tap)] + x, weights) * weights[np.uint64(tap)]
    return total


@helper
def _split(sums: Vector, channels: int, lines: NDArray, even: int, odd: int) -> None:
    simd.store(lines, even, every_other_pixel(sums, channels, 0))
    simd.store(lines, odd, every_other_pixel(sums, channels, 1))


@kernel
def halve_rows(
    source: NDArray, shape: tuple[int, ...], down: Axis, across: Axis, out: NDArray, start: int, stop: int
) -> None:
    """The images have one, three or four channels, and rows of at least LANES."""
    _, height, width, channels = shape
    span, wanted, tall = width * channels, len(across.places) * channels, len(down.places)
    pitch, first, last = round_up(span // 2 + LANES), across.first * channels, across.last * channels
    lines, shared = np.zeros(2 * pitch + LANES, down.weights.dtype), across.weights[across.first]
    even, step = to_cache_line(lines), LANES - LANES % (2 * channels)
    rows, weights = np.empty(down.places.shape[1], np.int64), np.empty(down.places.shape[1], lines.dtype)
    columns = np.empty(len(shared), np.int64)
    for tap in range(len(shared)):
        place = across.places[across.first, tap]
        columns[tap] = even + (place & 1) * pitch + (place >> 1) * channels - first
    along, top, y = _in_registers(columns, shared), start // tall * height, start % tall
    taps_along = len(shared) if 4 <= len(shared) <= 5 else 0
    for row in range(start, stop):
        furthest = 0
        for tap in range(np.uint64(len(rows))):
            rows[tap], weights[tap] = (
                (top + down.places[np.uint64(y), tap]) * span,
                down.weights[np.uint64(y), tap],
            )
            furthest = max(furthest, rows[tap])
        short, taps = (
            _in_registers(rows, weights),
            len(rows) * (4 <= len(rows) <= 5 and down.first <= y < down.last),
        )
        # Blocks run on into the next row, but not beyond the last.
        x, to, end = 0, even, min(span, len(source) - furthest - LANES + 1)
        while x < end:
            fetch_lanes(source, furthest + span + x, LANES)
            fetch_lanes(source, furthest + 2 * span + x, LANES)
            sums = _weigh(source, x, rows, weights, short, taps)
            if channels == 1:
                _split(sums, 1, lines, to, to + pitch)
            elif channels == 3:
                _split(sums, 3, lines, to, to + pitch)
            else:
                _split(sums, 4, lines, to, to + pitch)
            x, to = x + step, to + (step >> 1)
        for at in range(x, span):
            one = simd.splat(lines.dtype.type(0), 1)
            for tap in range(len(rows)):
                one += simd.convert(simd.load(source, rows[tap] + at, 1), lines.dtype) * weights[tap]
            pixel = at // channels
            simd.store(lines, even + (pixel & 1) * pitch + at - (pixel + 1) // 2 * channels, one)

        to, factor = row * wanted, down.scales[np.uint64(y)]
        scale = factor * across.scales[np.uint64(across.first)]
        shifts = is_integer(lines) and item_bytes(lines) == 2 and is_integer(out) and scale == 1 / 64
        for begin in range(first, last, LANES):
            x = max(min(begin, last - LANES), first)
            fetch_lanes(out, to + wanted + x, LANES)
            sums = _weigh(lines, x, columns, shared, along, taps_along)
            if shifts:
                whole = simd.convert(sums, np.uint16)
                store_some(out, to + x, (whole + 31 + (whole >> 6 & 1)) >> 6, last - x)
            else:
                store_rounded(out, to + x, simd.convert(sums, down.scales.dtype) * scale, last - x)
        for i in range(len(across.places) - across.last + across.first):
            side = np.uint64(i if i < across.first else i - across.first + across.last)
            four = simd.splat(lines.dtype.type(0), 4)
            for tap in range(np.uint64(len(shared))):
                place = across.places[side, tap]
                at = even + (place & 1) * pitch + (place >> 1) * channels
                four += simd.load(lines, at, 4) * across.weights[side, tap]
            value = simd.convert(four, down.scales.dtype) * (factor * across.scales[side])
            store_rounded(out, to + np.int64(side) * channels, value, channels)
        top, y = (top + height, 0) if y == tall - 1 else (top, y + 1)
