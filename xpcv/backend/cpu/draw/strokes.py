"""The kernel that paints strokes."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel

_AHEAD = 12  # steps
_RAMP = np.arange(4.0)


@helper
def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def _walk_strokes(strokes: NDArray, canvas: NDArray, out: NDArray) -> None:
    """A stroke that covers a pixel more than any before it blends with the untouched canvas.

    `covers` is in tiles of 8×8, handed out as strokes reach them, so that few are cleared or fetched.
    """
    (height, width, channels), pixels = canvas.shape, out.reshape(-1)
    ramp, amounts, tiles = simd.load(_RAMP, 0, 4), np.empty(4, np.int32), (width + 7) // 8
    slots, used = np.zeros(tiles * ((height + 7) // 8), np.int32), 0
    covers = np.empty(64 * (len(slots) + 1), np.uint8)
    for index in range(len(strokes)):
        t0, v0, t1, v1, radius = strokes[index, :5]
        steep = abs(v1 - v0) > abs(t1 - t0)
        if steep:
            t0, v0, t1, v1 = v0, t0, v1, t1
        length, breadth = (height, width) if steep else (width, height)
        dt, dv = t1 - t0, v1 - v0
        inverse = 1 / max(dt * dt + dv * dv, 1e-12)
        unit, slope = math.sqrt(inverse), dv / dt if dt else 0.0
        margin = (radius + 0.5) * (math.sqrt(1 + (dv / dt) ** 2) if dt else 1.0)
        first = int(_clamp(np.floor(min(t0, t1) - radius), 0, length))
        color, lead = simd.load(strokes, 8 * index + 5, 3), int(_AHEAD * slope)
        for t in range(first, int(_clamp(np.ceil(max(t0, t1) + radius) + 1, 0, length))):
            middle = v0 + slope * (_clamp(t, min(t0, t1), max(t0, t1)) - t0)
            low, high = (
                int(_clamp(middle - margin + 1, 0, breadth)),
                int(_clamp(middle + margin + 1, 0, breadth)),
            )
            # The processor would not fetch the rows to come in time.
            ahead = (low if slope < 0 else high - 1) + lead
            y, x = (t + _AHEAD, ahead) if steep else (ahead, t + _AHEAD)
            simd.prefetch(pixels, (y * width + x) * 3)
            for start in range(low, high, 4):
                across = ramp + (start - v0)
                along = (across * dv + (t - t0) * dt) * inverse
                distance = abs(across * dt - (t - t0) * dv) * unit
                beyond = (along <= 0) | (along >= 1)
                if simd.bits(beyond):
                    end = simd.where(along >= 1, 1, ramp * 0)
                    a, b = (t - t0) - end * dt, across - end * dv
                    distance = simd.where(beyond, simd.sqrt(a * a + b * b), distance)
                simd.store(
                    amounts, 0, simd.rint(simd.minimum(simd.maximum((radius + 0.5) - distance, 0), 1) * 255)
                )
                for v in range(start, min(start + 4, high)):
                    y, x = (t, v) if steep else (v, t)
                    tile = np.uint64((y >> 3) * tiles + (x >> 3))
                    if not slots[tile]:
                        slots[tile] = used = used + 1
                        simd.store(covers, 64 * used, simd.splat(np.uint8(0), 64))
                    place = np.uint64(64 * slots[tile] + 8 * (y & 7) + (x & 7))
                    cover, before, at = amounts[np.uint64(v - start)], covers[place], (y * width + x) * 3
                    if cover <= before:
                        continue
                    covers[place] = cover
                    if before:
                        for channel in range(3):
                            pixels[at + channel] = canvas[y, x, channel if channels == 3 else 0]
                    under = simd.convert(simd.load(pixels, at, 3), np.float64)
                    mixed = under + (color - under) * (cover * (1 / 255))
                    mixed = simd.rint(simd.minimum(simd.maximum(mixed, 0), 255))
                    simd.store(pixels, at, simd.convert(mixed, np.int32))


@kernel
def _gray_to_rgb(gray: NDArray, out: NDArray) -> None:
    for pixel in range(len(gray)):
        out[3 * pixel] = out[3 * pixel + 1] = out[3 * pixel + 2] = gray[pixel]


def copy_as_rgb(canvas: NDArray) -> NDArray:
    if canvas.shape[-1] == 3:
        return canvas.copy()
    out = np.empty((*canvas.shape[:-1], 3), np.uint8)
    _gray_to_rgb(flat(canvas), out.ravel())
    return out


def paint_strokes(canvas: NDArray, strokes: NDArray) -> NDArray:
    _walk_strokes(frozen(strokes), frozen(canvas), out := copy_as_rgb(canvas))
    return out
