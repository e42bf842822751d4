"""The kernel that paints strokes."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel


@helper
def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def _walk_strokes(strokes: NDArray, canvas: NDArray, covers: NDArray, out: NDArray) -> None:
    """A stroke that covers a pixel more than any before it blends with the untouched canvas."""
    height, width, channels = canvas.shape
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
        for t in range(first, int(_clamp(np.ceil(max(t0, t1) + radius) + 1, 0, length))):
            middle = v0 + slope * (_clamp(t, min(t0, t1), max(t0, t1)) - t0)
            if steep:  # each step is a new row, which the processor would not fetch in time
                ahead = (t + 8) * width + int(_clamp(middle + 8 * slope, 0, width))
                simd.prefetch(covers, ahead)
                simd.prefetch(canvas, ahead * channels)
                simd.prefetch(out, ahead * 3)
            for v in range(
                int(_clamp(middle - margin + 1, 0, breadth)), int(_clamp(middle + margin + 1, 0, breadth))
            ):
                along = ((t - t0) * dt + (v - v0) * dv) * inverse
                if 0 < along < 1:
                    distance = abs((t - t0) * dv - (v - v0) * dt) * unit
                else:
                    distance = math.sqrt(
                        (t - t1) ** 2 + (v - v1) ** 2 if along >= 1 else (t - t0) ** 2 + (v - v0) ** 2
                    )
                cover = np.rint(255 * _clamp(radius + 0.5 - distance, 0, 1))
                y, x = (np.uint64(t), np.uint64(v)) if steep else (np.uint64(v), np.uint64(t))
                if cover > covers[y, x]:
                    covers[y, x] = cover
                    for channel in range(3):
                        under = canvas[y, x, channel if channels == 3 else 0]
                        out[y, x, channel] = np.rint(
                            _clamp(under + cover * (1 / 255) * (strokes[index, 5 + channel] - under), 0, 255)
                        )


@kernel
def _gray_to_rgb(gray: NDArray, out: NDArray) -> None:
    for pixel in range(len(gray)):
        out[3 * pixel] = out[3 * pixel + 1] = out[3 * pixel + 2] = gray[pixel]


def paint_strokes(canvas: NDArray, strokes: NDArray) -> NDArray:
    canvas, out = frozen(canvas), np.empty((*canvas.shape[:2], 3), np.uint8)
    if canvas.shape[2] == 3:
        out[...] = canvas
    else:
        _gray_to_rgb(canvas.reshape(-1), out.reshape(-1))
    _walk_strokes(frozen(strokes), canvas, np.zeros(canvas.shape[:2], np.uint8), out)
    return out
