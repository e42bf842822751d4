"""The kernel that paints strokes."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.simd import Vector

_LANES, _LISTED = 8, 256  # steps along a stroke, and pixels, at a time
_RAMP = np.arange(float(_LANES))


@helper
def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@helper
def _list_pixels(listed: NDArray, count: int, cover: Vector, x: Vector, y: Vector, width: int) -> None:
    """Their covers, their flat indices, their tiles and their places in those."""
    column, row = simd.convert(x, np.int32), simd.convert(y, np.int32)
    simd.store(listed, count, cover)
    simd.store(listed, _LISTED + count, row * width + column)
    simd.store(listed, 2 * _LISTED + count, (row >> 3) * ((width + 7) >> 3) + (column >> 3) + 1)
    simd.store(listed, 3 * _LISTED + count, (row & 7) * 8 + (column & 7))


@helper
def _blend_listed(
    listed: NDArray, count: int, ink: Vector, canvas: NDArray, tiles: tuple[NDArray, NDArray], out: NDArray
) -> None:
    """A pixel that is covered more than before is blended afresh with the canvas.

    The covers so far are in `tiles` of 8×8, handed out as strokes reach them, so that few are cleared.
    """
    slots, covers = tiles
    for first in range(0, count, 64):
        word = simd.bits(simd.load(listed, first, 64) > 0) & ~(-2 << min(count - first - 1, 63))
        while word:
            i = np.uint64(first + simd.lowest_bit(word))
            word &= word - 1
            cover, pixel, tile = listed[0, i], listed[1, i], np.uint64(listed[2, i])
            if not slots[tile]:
                slots[tile] = slots[0] = slots[0] + 1
                simd.store(covers, 64 * slots[0], simd.splat(np.uint8(0), 64))
            place = np.uint64(64 * slots[tile] + listed[3, i])
            before = covers[place]
            if cover <= before:
                continue
            covers[place] = cover
            if before:
                for channel in range(3):
                    out[3 * pixel + channel] = canvas[
                        3 * pixel + channel if len(canvas) == len(out) else pixel
                    ]
            under = simd.convert(simd.load(out, 3 * pixel, 3), np.float64)
            mixed = simd.rint(simd.minimum(simd.maximum(under + (ink - under) * (cover * (1 / 255)), 0), 255))
            simd.store(out, 3 * pixel, simd.convert(mixed, np.int32))


@kernel
def _walk_strokes(strokes: NDArray, canvas: NDArray, height: int, width: int, out: NDArray) -> None:
    """Each is walked along its longer axis, t, and lists a band of pixels across it, v."""
    slots = np.zeros(1 + ((width + 7) // 8) * ((height + 7) // 8), np.int32)  # the first counts those in use
    tiles = slots, np.empty(64 * len(slots), np.uint8)
    listed, ramp = np.empty((4, _LISTED), np.int32), simd.load(_RAMP, 0, _LANES)
    for index in range(len(strokes)):
        t0, v0, t1, v1, radius = strokes[index, :5]
        steep = abs(v1 - v0) > abs(t1 - t0)
        if steep:
            t0, v0, t1, v1 = v0, t0, v1, t1
        ink = simd.load(strokes, 8 * index + 5, 3)
        length, breadth = (height, width) if steep else (width, height)
        dt, dv, count = t1 - t0, v1 - v0, np.int64(0)
        inverse = 1 / max(dt * dt + dv * dv, 1e-12)
        unit, slope = math.sqrt(inverse), dv / dt if dt else 0.0
        margin = (radius + 0.5) * math.sqrt(1 + slope * slope)
        stop = int(_clamp(np.ceil(max(t0, t1) + radius) + 1, 0, length))
        for first in range(int(_clamp(np.floor(min(t0, t1) - radius), 0, length)), stop, _LANES):
            t = ramp + first
            middle = (simd.minimum(simd.maximum(t, min(t0, t1)), max(t0, t1)) - t0) * slope + v0
            v = simd.minimum(simd.maximum(simd.floor(middle + (1 - margin)), 0), breadth)
            high = simd.where(t < stop, simd.minimum(middle + margin, breadth), 0)
            for _ in range(int(_clamp(simd.greatest(high - v) + 1, 0, breadth))):
                along = ((v - v0) * dv + (t - t0) * dt) * inverse
                distance = abs((v - v0) * dt - (t - t0) * dv) * unit
                beyond = (along <= 0) | (along >= 1)
                if simd.bits(beyond):
                    end = simd.where(along >= 1, 1, ramp * 0)
                    a, b = (t - t0) - end * dt, (v - v0) - end * dv
                    distance = simd.where(beyond, simd.sqrt(a * a + b * b), distance)
                cover = simd.rint(simd.minimum(simd.maximum((radius + 0.5) - distance, 0), 1) * 255)
                x, y = (v, t) if steep else (t, v)
                _list_pixels(listed, count, simd.where(v < high, cover, 0), x, y, width)
                v, count = v + 1, count + _LANES
                if count == _LISTED:
                    _blend_listed(listed, count, ink, canvas, tiles, out)
                    count -= _LISTED
        _blend_listed(listed, count, ink, canvas, tiles, out)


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
    _walk_strokes(frozen(strokes), flat(canvas), *canvas.shape[:2], (out := copy_as_rgb(canvas)).ravel())
    return out
