"""Writing the pixels first..last of a strip of a warp, which `blocks` found to lie inside the source.

Each way returns where it stopped: early, at a block that meets NaN, which must not spread through a weight
of zero.
"""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import item_bytes
from xpcv.backend.cpu.common.gathers import drop_every_fourth, gather
from xpcv.backend.cpu.common.jit import helper
from xpcv.backend.cpu.transform.blocks import STRIP, blend_bytes, blend_gray, blend_pairs, tap_weight

_AHEAD = 3  # rows of the source asked for before they are needed


@helper
def copy_nearest(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    places: NDArray,
    first: int,
    last: int,
    out: NDArray,
    to: int,
) -> int:
    channels, span = shape[3], shape[2] * shape[3]
    if channels == 1:
        for at in range(first, last - 8, 16):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            simd.store(out, to + at, gather(source, base, places, at, 16, source.dtype))
        simd.store(out, to + last - 8, gather(source, base, places, last - 8, 8, source.dtype))
    elif channels == 3 and item_bytes(source) == 1:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at + 4)])
            words = gather(source, base, places, at, 8, np.int32)
            simd.store(out, to + 3 * at, drop_every_fourth(simd.reinterpret(words, np.uint8)))
    else:
        # Each pixel overwrites the spare lanes of the one before.
        for at in range(first, last - 1 if channels <= 4 else 0):
            simd.store(out, to + at * channels, simd.load(source, base + places[np.uint64(at)], 4))
        for at in range(last - 1 if channels <= 4 else first, last):
            for channel in range(channels):
                place = base + places[np.uint64(at)] + channel
                out[np.uint64(to + at * channels + channel)] = source[np.uint64(place)]
    return last


@helper
def blend_linear(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    places: NDArray,
    parts: NDArray,
    first: int,
    last: int,
    out: NDArray,
    to: int,
) -> int:
    """Order 1, for grey pixels and for three or four bytes."""
    channels, span = shape[3], shape[2] * shape[3]
    if item_bytes(source) == 1 and channels == 3:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            words = blend_bytes(source, base, span, 3, places, parts, at)
            simd.store(out, to + 3 * at, drop_every_fourth(simd.reinterpret(words, np.uint8)))
    elif item_bytes(source) == 1 and channels == 4:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            words = blend_bytes(source, base, span, 4, places, parts, at)
            simd.store(out, to + 4 * at, simd.reinterpret(words, np.uint8))
    elif item_bytes(source) <= 2:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            value = simd.rint(blend_pairs(source, base, span, places, parts, at))
            simd.store(out, to + at, simd.convert(value, np.int32))
    else:
        for at in range(first, last, 8):
            simd.prefetch(source, base + _AHEAD * span + places[np.uint64(at)])
            value = blend_gray(source, base, span, places, parts, at)
            if simd.bits(value != value):
                return at
            simd.store(out, to + at, value)
    return last


@helper
def blend_colors(
    source: NDArray,
    base: int,
    span: int,
    channels: int,
    order: int,
    top: float,
    places: NDArray,
    parts: NDArray,
    first: int,
    last: int,
    out: NDArray,
    to: int,
) -> int:
    """With a pixel's channels, and those of its neighbours in a row, in one vector."""
    weights, sums, pixels = 2 * STRIP, 2 * STRIP + 64, 2 * STRIP + 192  # scratch, in `parts`
    for at in range(first, last, 8):
        x, y = simd.load(parts, at, 8), simd.load(parts, STRIP + at, 8)
        for tap in range(order + 1):
            simd.store(parts, weights + 8 * tap, tap_weight(x, tap, order))
            simd.store(parts, weights + 32 + 8 * tap, tap_weight(y, tap, order))
        for lane in range(8):
            corner, total = base + places[np.uint64(at + lane)], simd.splat(np.float32(0), 16)
            simd.prefetch(source, corner + (order + _AHEAD) * span)
            for tap in range(order + 1):
                row = simd.convert(simd.load(source, corner + tap * span, 16), np.float32)
                total += row * parts[np.uint64(weights + 32 + 8 * tap + lane)]
            simd.store(parts, sums + 16 * lane, total)
        for lane in range(8):
            pixel = simd.splat(np.float32(0), 4)
            for tap in range(order + 1):
                column = simd.load(parts, sums + 16 * lane + tap * channels, 4)
                pixel += column * parts[np.uint64(weights + 8 * tap + lane)]
            simd.store(parts, pixels + lane * channels, pixel)
        for i in range(0, 8 * channels, 8):
            value = simd.load(parts, pixels + i, 8)
            if top:
                whole = simd.convert(simd.rint(simd.minimum(simd.maximum(value, 0), top)), np.int32)
                simd.store(out, to + at * channels + i, whole)
            elif simd.bits(value != value):
                return at
            else:
                simd.store(out, to + at * channels + i, value)
    return last


@helper
def blend_channels(
    source: NDArray,
    base: int,
    shape: tuple[int, ...],
    order: int,
    top: float,
    places: NDArray,
    parts: NDArray,
    first: int,
    last: int,
    out: NDArray,
    to: int,
) -> int:
    channels, span = shape[3], shape[2] * shape[3]
    for at in range(first, last, 8):
        x, y = simd.load(parts, at, 8), simd.load(parts, STRIP + at, 8)
        for channel in range(channels):
            value = simd.splat(np.float32(0), 8)
            for down in range(order + 1):
                along, corner = simd.splat(np.float32(0), 8), base + down * span + channel
                for right in range(order + 1):
                    tap = gather(source, corner + right * channels, places, at, 8, source.dtype)
                    along += simd.convert(tap, np.float32) * tap_weight(x, right, order)
                value += along * tap_weight(y, down, order)
            if simd.bits(value != value):
                return at
            if top:
                value = simd.rint(simd.minimum(simd.maximum(value, 0), top))
            for lane in range(8):
                out[np.uint64(to + (at + lane) * channels + channel)] = value[lane]
    return last
