"""ORB's kernels. Its corners keep clear of the border, so neither knows of one."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_STRIP, _PITCH = 240, 272
_LINES, _RESPONSES = 12 * _PITCH, 15 * _PITCH  # in a buffer, after four rows of each product
_Taps = tuple[float, ...]
_RADIUS = 15
_RAMP = np.arange(32, dtype=np.float32) - _RADIUS
_SQUARES = np.where(_RAMP % 2, np.inf, _RAMP**2)  # the centroid takes every other column


@helper
def _smooth_down(buffer: NDArray, at: int, ring: tuple[int, ...], new: Vector, taps: _Taps) -> Vector:
    """Over a new row and the four in a ring, whose oldest it replaces."""
    outer = simd.load(buffer, ring[0] + at, 16) + new
    inner = simd.load(buffer, ring[1] + at, 16) + simd.load(buffer, ring[3] + at, 16)
    simd.store(buffer, ring[0] + at, new)
    return outer * taps[0] + inner * taps[1] + simd.load(buffer, ring[2] + at, 16) * taps[2]


@helper
def _smooth_across(buffer: NDArray, at: int, taps: _Taps) -> Vector:
    outer = simd.load(buffer, at, 16) + simd.load(buffer, at + 4, 16)
    inner = simd.load(buffer, at + 1, 16) + simd.load(buffer, at + 3, 16)
    return outer * taps[0] + inner * taps[1] + simd.load(buffer, at + 2, 16) * taps[2]


@helper
def _respond(
    level: NDArray,
    at: int,
    width: int,
    y: int,
    span: int,
    scale: float,
    taps: _Taps,
    k: float,
    buffer: NDArray,
) -> None:
    """Take in the gradients of row y from `at`, and give the response of row y - 2, from two columns on."""
    ring = (y & 3) * _PITCH, (y + 1 & 3) * _PITCH, (y + 2 & 3) * _PITCH, (y + 3 & 3) * _PITCH
    for x in range(0, span + 6, 16):
        own = at + x
        simd.prefetch(level, own + 4 * width)
        falling = simd.load(level, own + width + 1, 16) - simd.load(level, own - width - 1, 16)
        rising = simd.load(level, own - width + 1, 16) - simd.load(level, own + width - 1, 16)
        across = simd.load(level, own + 1, 16) - simd.load(level, own - 1, 16)
        down = simd.load(level, own + width, 16) - simd.load(level, own - width, 16)
        gx, gy = (falling + rising + across * 2) * scale, (falling - rising + down * 2) * scale
        simd.store(buffer, _LINES + x, _smooth_down(buffer, x, ring, gx * gx, taps))
        simd.store(buffer, _LINES + _PITCH + x, _smooth_down(buffer, 4 * _PITCH + x, ring, gx * gy, taps))
        simd.store(buffer, _LINES + 2 * _PITCH + x, _smooth_down(buffer, 8 * _PITCH + x, ring, gy * gy, taps))
    for x in range(0, span + 2, 16):
        xx, xy = _smooth_across(buffer, _LINES + x, taps), _smooth_across(buffer, _LINES + _PITCH + x, taps)
        yy = _smooth_across(buffer, _LINES + 2 * _PITCH + x, taps)
        simd.store(buffer, _RESPONSES + y % 3 * _PITCH + x, xx * yy - xy * xy - (xx + yy) * (xx + yy) * k)


@helper
def _leading(buffer: NDArray, above: int, own: int, below: int, floor: float) -> int:
    """As bits, which of 16 responses after `own` are peaks. NaN is no rival."""
    value = simd.load(buffer, own + 1, 16)
    leads = value > floor
    if simd.bits(leads):
        for i in range(3):
            leads &= ~(simd.load(buffer, above + i, 16) >= value) & ~(
                simd.load(buffer, below + i, 16) > value
            )
        leads &= ~(simd.load(buffer, own, 16) >= value) & ~(simd.load(buffer, own + 2, 16) > value)
    return simd.bits(leads)


@kernel
def _list_corners(
    level: NDArray,
    width: int,
    scale: float,
    taps: _Taps,
    k: float,
    margin: int,
    wanted: int,
    start: int,
    stop: int,
) -> tuple[NDArray, NDArray]:
    """Peaks in rows start..stop from the margin. The response only passes through a ring, in narrow strips.

    The floor rises to the highest power of two that as many as are `wanted` have reached.
    """
    buffer = np.zeros(19 * _PITCH, np.float32)
    buffer, room = buffer[to_cache_line(buffer) :], ((stop - start) // 2 + 1) * (width // 2)
    pixels, around, octaves = (
        np.empty(room, np.int32),
        np.empty((room, 5), np.float32),
        np.zeros(256, np.int32),
    )
    floor, count, lowest, above_lowest = np.float32(1 - 4 * k), 0, 0, 0
    for left in range(margin, width - margin, _STRIP):
        span = min(_STRIP, width - margin - left)
        for y in range(margin + start - 3, margin + stop + 3):
            _respond(level, y * width + left - 3, width, y, span, scale, taps, k, buffer)
            above, own = _RESPONSES + (y + 1) % 3 * _PITCH, _RESPONSES + (y + 2) % 3 * _PITCH
            below = _RESPONSES + y % 3 * _PITCH
            for x in range(0, span if y >= margin + start + 3 else 0, 16):
                word = _leading(buffer, above + x, own + x, below + x, floor) & (1 << min(16, span - x)) - 1
                while word:
                    at = x + 1 + simd.lowest_bit(word)
                    word &= word - 1
                    pixels[count] = (y - 3) * width + left + at - 1
                    for i, place in enumerate((own, own - 1, above, own + 1, below)):
                        around[count, i] = buffer[np.uint64(place + at)]
                    octave = np.float32(around[count, 0]).view(np.int32) >> 23
                    octaves[octave] += 1
                    count, above_lowest = count + 1, above_lowest + int(octave > lowest)
            while above_lowest > wanted:
                lowest += 1
                above_lowest -= octaves[lowest]
                floor = max(floor, np.int32((lowest << 23) - 1).view(np.float32))
    return pixels[:count], around[:count]


def level_corners(
    level: NDArray, unit: NDArray, taps: tuple[float, ...], k: float, margin: int, count: int
) -> tuple[NDArray, NDArray]:
    _, height, width = level.shape
    if len(taps) != 5 or margin < 5 or min(height, width) <= max(2 * margin, 16):
        return NotImplemented
    arguments = flat(level), width, 0.125 / (float(unit[0]) or 1.0), taps[:3], k, margin, count
    bands = run_bands(_list_corners, height - 2 * margin, *arguments, cost=2 * width)
    pixels, around = bands[0] if len(bands) == 1 else map(np.concatenate, zip(*bands, strict=True))
    # The bits of positive floats are in their order, so one key ranks by strength and then by position.
    order = np.argsort(pixels - (around[:, 0].view(np.int32).astype(np.int64) << 32))[:count]
    return pixels.take(order), around.take(order, axis=0)


@kernel
def _describe(
    level: NDArray,
    width: int,
    pixels: NDArray,
    ends: NDArray,
    angles: NDArray,
    packed: NDArray,
    start: int,
    stop: int,
) -> None:
    count, ramp = ends.shape[1] // 2, simd.load(_RAMP, 0, 32)
    sums, places = np.empty(35 * 32, np.float32), np.empty(2 * count, np.int32)
    for point in range(start, stop):
        at, ahead = (
            pixels[point] - (_RADIUS + 2) * (width + 1),
            pixels[min(point + 1, stop - 1)] - pixels[point],
        )
        first = second = once = twice = zero = ramp * 0
        for row in range(2 * _RADIUS + 5):
            for line in range(3):
                simd.prefetch(level, at + ahead + 16 * line)
            inner = simd.load(level, at + 1, 32) + simd.load(level, at + 3, 32)
            third = (
                simd.load(level, at, 32)
                + simd.load(level, at + 4, 32)
                + inner * 2
                + simd.load(level, at + 2, 32) * 3
            )
            summed = first + second + third
            simd.store(sums, 32 * row, once + twice + summed)
            first, second, once, twice, at = second, third, twice, summed, at + width
        middle = 32 * (_RADIUS + 4) + _RADIUS
        across = down = zero
        for y in range(1 - _RADIUS, _RADIUS, 2):
            values = simd.load(sums, middle - _RADIUS + 32 * y, 32) - sums[middle]
            values = simd.where(simd.load(_SQUARES, 0, 32) <= _RADIUS * _RADIUS - y * y, values, 0)
            across, down = across + values, down + values * y
        angle = np.float32(math.atan2(simd.total(down), simd.total(across * ramp)))
        turn = angle if angle == angle else np.float32(0)
        cos, sin = math.cos(turn), math.sin(turn)
        for k in range(0, 2 * count, 16):
            u, v = simd.load(ends, k, 16), simd.load(ends, 2 * count + k, 16)
            simd.store(places, k, simd.rint(u * sin + v * cos) * 32 + simd.rint(u * cos - v * sin))
        total = simd.splat(np.float32(0), 16)
        for k in range(0, count, 16):
            a = gather(sums, middle, places, k, 16, np.float32)
            b = gather(sums, middle, places, count + k, 16, np.float32)
            packed[point, k >> 4], total = simd.bits(a < b), total + a + b
        angles[point] = angle + 0 * simd.total(total)


def compare_patches(level: NDArray, pixels: NDArray, radius: int, ends: NDArray) -> tuple[NDArray, NDArray]:
    if radius != _RADIUS or ends.shape[1] % 32:
        return NotImplemented
    out = np.empty(len(pixels), np.float32), np.empty((len(pixels), ends.shape[1] // 32), np.uint16)
    run_bands(
        _describe, len(pixels), flat(level), level.shape[2], flat(pixels), frozen(ends), *out, cost=1000
    )
    return out[0], out[1].view(np.uint8)
