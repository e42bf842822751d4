"""The kernel of the corner responses."""

from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.rows import (
    LANES,
    MIRROR,
    border_index,
    copy_row,
    extend_line,
    fetch_ahead,
    round_up,
    store_part,
    to_cache_line,
)
from xpcv.backend.threads import run_bands


@helper
def _multiply_derivatives(buffer: Any, rows: Any, gain: float, products: int, pitch: int, width: int) -> None:
    above, middle, below = rows
    for x in range(0, width, 8):
        falling = simd.load(buffer, below + x + 1, 8) - simd.load(buffer, above + x - 1, 8)
        rising = simd.load(buffer, above + x + 1, 8) - simd.load(buffer, below + x - 1, 8)
        across = simd.load(buffer, middle + x + 1, 8) - simd.load(buffer, middle + x - 1, 8)
        down = simd.load(buffer, below + x, 8) - simd.load(buffer, above + x, 8)
        dx, dy = (across * 2 + (falling + rising)) * gain, (down * 2 + (falling - rising)) * gain
        simd.store(buffer, products + x, dx * dx)
        simd.store(buffer, products + pitch + x, dx * dy)
        simd.store(buffer, products + 2 * pitch + x, dy * dy)


@helper
def _blur_across(buffer: Any, at: int, taps: Any) -> Any:
    radius = len(taps) // 2
    total = simd.load(buffer, at, LANES) * taps[radius]
    for i in range(radius):
        total += (
            simd.load(buffer, at + i - radius, LANES) + simd.load(buffer, at + radius - i, LANES)
        ) * taps[i]
    return total


@helper
def _blur_down(buffer: Any, slots: Any, at: int, taps: Any) -> Any:
    radius = len(taps) // 2
    total = simd.load(buffer, slots[radius] + at, LANES) * taps[radius]
    for i in range(radius):
        near, far = slots[i] + at, slots[np.uint64(2 * radius - i)] + at
        total += (simd.load(buffer, near, LANES) + simd.load(buffer, far, LANES)) * taps[i]
    return total


@kernel
def _response_rows(
    source: Any, shape: Any, gain: Any, taps: Any, k: float, out: Any, start: int, stop: int
) -> None:
    """Stream rows through a ring of products, blurred across. A negative `k` means the eigenvalue."""
    _, height, width = shape
    size, radius = len(taps), len(taps) // 2
    pitch = round_up(width + 2 * radius) + 16
    buffer = np.zeros((7 + 3 * size) * pitch + round_up(radius), np.float32)
    pixels = to_cache_line(buffer) + round_up(radius)
    products, ring = pixels + 3 * pitch, pixels + 6 * pitch
    slots, held = np.empty(size, np.int64), np.full(3, -1)
    for image in range(start // height, (stop - 1) // height + 1):
        first, last = max(start - image * height, 0), min(stop - image * height, height)
        for step in range(last - first + 2 * radius):
            y = border_index(first + step - radius, height, MIRROR)
            rows = border_index(y - 1, height, MIRROR), y, border_index(y + 1, height, MIRROR)
            for row in rows:
                if held[row % 3] != image * height + row:
                    held[row % 3] = image * height + row
                    copy_row(buffer, pixels + row % 3 * pitch, source, held[row % 3] * width, width)
                    extend_line(buffer, pixels + row % 3 * pitch, width, 1, 1, MIRROR)
            lines = pixels + rows[0] % 3 * pitch, pixels + y % 3 * pitch, pixels + rows[2] % 3 * pitch
            _multiply_derivatives(buffer, lines, gain[image] / 8, products, pitch, width)
            for part in range(3):
                extend_line(buffer, products + part * pitch, width, 1, radius, MIRROR)
            for i in range(size):
                slots[i] = ring + (step + 1 + i) % size * 3 * pitch
            target = (image * height + first + step - 2 * radius) * width
            for x in range(0, width, LANES):
                fetch_ahead(source, (image * height + y + 2) * width + x)
                fetch_ahead(out, target + width + x)
                for part in range(3):
                    blurred = _blur_across(buffer, products + part * pitch + x, taps)
                    simd.store(buffer, slots[size - 1] + 3 * x + part * LANES, blurred)
                if step >= 2 * radius:
                    xx = _blur_down(buffer, slots, 3 * x, taps)
                    yy = _blur_down(buffer, slots, 3 * x + 2 * LANES, taps)
                    xy = _blur_down(buffer, slots, 3 * x + LANES, taps)
                    if k < 0:
                        value = (xx + yy) * 0.5 - simd.sqrt((xx - yy) * (xx - yy) * 0.25 + xy * xy)
                    else:
                        value = xx * yy - xy * xy - (xx + yy) * (xx + yy) * k
                    store_part(out, target + x, value, width - x)


def corner_response(planes: Any, gain: Any, taps: Any, k: float | None) -> Any:
    if planes.dtype != np.float32:
        return NotImplemented
    count, height, width = planes.shape
    out = np.empty(planes.shape, np.float32)
    arguments = flat(planes), planes.shape, frozen(gain), frozen(np.array(taps, np.float32))
    run_bands(
        _response_rows, count * height, *arguments, -1.0 if k is None else k, out.reshape(-1), cost=3 * width
    )
    return out
