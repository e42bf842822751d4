"""Helpers for kernels that stream rows through small buffers."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper
from xpcv.backend.cpu.common.simd import Vector

LANES = 32
MIRROR, SYMMETRIC, NEAREST, WRAP = range(4)  # in the order of borders.INDEX_BORDERS


@helper
def border_index(i: int, size: int, border: int) -> int:
    if 0 <= i < size:
        return i
    if border == NEAREST or size == 1:
        return 0 if i < 0 else size - 1
    period = size if border == WRAP else 2 * size - 2 if border == MIRROR else 2 * size
    i = i + period if -period <= i < 0 else i if 0 <= i < period else i % period
    return i if i < size else period - i - (border == SYMMETRIC)


@helper
def round_up(size: int) -> int:
    """A buffer length with room for whole vectors beyond `size`."""
    return (size // LANES + 2) * LANES


@helper
def to_cache_line(buffer: NDArray) -> np.int64:
    """The first index at which a buffer is aligned to 64 bytes; stores that straddle lines are slow."""
    return -np.int64(buffer.ctypes.data) % 64 // buffer.itemsize


@helper
def copy_row(target: NDArray, at: int, source: NDArray, start: int, count: int) -> None:
    """Copy and convert `count` elements. Slices would cost reference counts and a check for overlap."""
    whole = count // LANES * LANES
    for i in range(0, whole, LANES):
        simd.store(target, at + i, simd.load(source, start + i, LANES))
    for i in range(whole, count):
        target[at + i] = source[start + i]


@helper
def fetch_ahead(array: NDArray, at: int) -> None:
    """Ask for LANES elements that the next row needs, so that memory works while this row is computed."""
    simd.prefetch(array, at)
    simd.prefetch(array, at + LANES // 2)


@helper
def store_part(target: NDArray, at: int, vector: Vector, count: int) -> None:
    """Store a vector of LANES, or only its first `count` lanes."""
    if count >= LANES:
        simd.store(target, at, vector)
    else:
        for lane in range(count):
            target[at + lane] = vector[lane]


@helper
def _tap(values: NDArray, offsets: NDArray, i: int, x: int, taps: NDArray) -> Vector:
    return simd.convert(simd.load(values, offsets[np.uint64(i)] + x, LANES), taps.dtype)


@helper
def weigh(values: NDArray, offsets: NDArray, x: int, taps: NDArray, parity: int) -> Vector:
    """The vector Σ taps[i] · values[offsets[i] + x], for taps that are even (1), odd (-1) or neither (0)."""
    last, half = len(taps) - 1, len(taps) >> 1
    total = simd.splat(taps.dtype.type(0), LANES)
    if last & 1 == 0:
        total = _tap(values, offsets, half, x, taps) * taps[np.uint64(half)]
    if parity == 1:
        for i in range(half):
            total += (_tap(values, offsets, i, x, taps) + _tap(values, offsets, last - i, x, taps)) * taps[i]
        return total
    for i in range(half):
        a, b = _tap(values, offsets, i, x, taps), _tap(values, offsets, last - i, x, taps)
        total += (a - b) * taps[i] if parity == -1 else a * taps[i] + b * taps[np.uint64(last - i)]
    return total


@helper
def filter_down(
    line: NDArray,
    at: int,
    source: NDArray,
    shape: tuple[int, ...],
    row: tuple[int, int],
    taps: NDArray,
    parity: int,
    border: int,
    offsets: NDArray,
) -> None:
    """Filter the columns of a (B, H, W, C) source, from `rows_with_slack`, into `line` from `at`.

    `row` is (image, y), where y may lie outside the image. `offsets` is scratch of the taps' length.
    """
    _, height, width, channels = shape
    image, y = row
    span = width * channels
    for i in range(len(taps)):
        offsets[i] = (image * height + border_index(y + i - len(taps) // 2, height, border)) * span
    for x in range(0, span, LANES):
        fetch_ahead(source, offsets[len(taps) - 1] + span + x)
        start = max(min(x, span - LANES), 0)
        simd.store(line, at + start, weigh(source, offsets, start, taps, parity))


@helper
def extend_line(line: NDArray, at: int, width: int, channels: int, margin: int, border: int) -> None:
    """Fill `margin` pixels on both sides of the `width` that start at `at`."""
    for step in range(2 * margin):
        x = step - margin if step < margin else width + step - margin
        inside = border_index(x, width, border)
        for channel in range(channels):
            line[np.uint64(at + x * channels + channel)] = line[np.uint64(at + inside * channels + channel)]


def with_slack(x: NDArray) -> NDArray:
    """A flat copy that vectors may read beyond the end of."""
    return frozen(np.concatenate([x.reshape(-1), np.zeros(2 * LANES, x.dtype)]))


def rows_with_slack(stack: NDArray) -> NDArray:
    """The flat stack, with slack only if its rows are shorter than a vector."""
    return with_slack(stack) if stack.shape[2] * stack.shape[3] < LANES else flat(stack)


def parity_of(taps: tuple[float, ...]) -> int:
    backward = taps[::-1]
    return 1 if taps == backward else -1 if taps == tuple(-tap for tap in backward) else 0
