"""The kernel of the corner responses."""

from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.rows import MIRROR, border_index, extend_line, round_up, to_cache_line
from xpcv.backend.threads import run_bands

_USUAL_RADIUS = 4  # of σ = 1, which has a kernel of its own with the loops unrolled


@helper
def _store_products(
    source: Any, rows: Any, x: Any, gain: float, buffer: Any, at: int, pitch: int, lanes: Any
) -> None:
    """`x` is the left neighbour's column, the pixel's own and the right neighbour's."""
    (above, middle, below), (left, own, right) = rows, x
    falling = lanes(source, below + right) - lanes(source, above + left)
    rising = lanes(source, above + right) - lanes(source, below + left)
    dx = ((lanes(source, middle + right) - lanes(source, middle + left)) * 2 + (falling + rising)) * gain
    dy = ((lanes(source, below + own) - lanes(source, above + own)) * 2 + (falling - rising)) * gain
    simd.store(buffer, at + own, dx * dx)
    simd.store(buffer, at + pitch + own, dx * dy)
    simd.store(buffer, at + 2 * pitch + own, dy * dy)


@helper
def _one(source: Any, at: int) -> Any:
    return simd.load(source, at, 1)


@helper
def _sixteen(source: Any, at: int) -> Any:
    return simd.load(source, at, 16)


@helper
def _multiply_row(
    source: Any, shape: Any, image: int, y: int, gain: float, buffer: Any, at: int, pitch: int
) -> None:
    _, height, width = shape
    above, below = border_index(y - 1, height, MIRROR), border_index(y + 1, height, MIRROR)
    rows = (image * height + above) * width, (image * height + y) * width, (image * height + below) * width
    if width > 17:
        for x in range(0, width - 1, 16):
            x = min(max(x, 1), width - 17)
            _store_products(source, rows, (x - 1, x, x + 1), gain, buffer, at, pitch, _sixteen)
    for x in range(0, width, width - 1 if width > 17 else 1):
        near = border_index(x - 1, width, MIRROR), x, border_index(x + 1, width, MIRROR)
        _store_products(source, rows, near, gain, buffer, at, pitch, _one)


@helper
def _blur_down(buffer: Any, slots: Any, middle: int, x: int, taps: Any) -> Any:
    """`taps` run from the centre outward, and the first is 1."""
    total = simd.load(buffer, slots[np.uint64(middle)] + x, 8)
    for i in range(1, len(taps)):
        above, below = slots[np.uint64(middle - i)] + x, slots[np.uint64(middle + i)] + x
        total += (simd.load(buffer, above, 8) + simd.load(buffer, below, 8)) * taps[i]
    return total


@helper
def _blur_four_down(buffer: Any, slots: Any, taps: Any, span: int, target: int, gap: int, soon: Any) -> None:
    """The four middle rows of `slots`. All are summed before any is stored, so that they share their loads.

    This needs only the cache, so meanwhile it fetches four rows from each of the two places in `soon`.
    """
    radius = len(taps) - 1
    for x in range(0, span, 8):
        simd.prefetch(soon[0], soon[1] + (11 * x >> 3))
        simd.prefetch(soon[2], soon[3] + (11 * x >> 3))
        a, b = _blur_down(buffer, slots, radius, x, taps), _blur_down(buffer, slots, radius + 1, x, taps)
        c, d = _blur_down(buffer, slots, radius + 2, x, taps), _blur_down(buffer, slots, radius + 3, x, taps)
        simd.store(buffer, target + x, a)
        simd.store(buffer, target + gap + x, b)
        simd.store(buffer, target + 2 * gap + x, c)
        simd.store(buffer, target + 3 * gap + x, d)


@helper
def _blur_across(buffer: Any, at: int, taps: Any) -> Any:
    total = simd.load(buffer, at, 16)
    for i in range(1, len(taps)):
        total += (simd.load(buffer, at - i, 16) + simd.load(buffer, at + i, 16)) * taps[i]
    return total


@kernel
def _response_rows(
    source: Any, shape: Any, gain: Any, taps: Any, k: float, out: Any, start: int, stop: int
) -> None:
    """Stream rows in fours through a ring of products. A negative `k` asks for the lesser eigenvalue."""
    _, height, width = shape
    radius, size = len(taps) - 1, 2 * len(taps) + 2
    pitch = round_up(width + 2 * radius) + 16
    buffer = np.zeros((13 + 3 * size) * pitch + round_up(radius), np.float32)
    lines = to_cache_line(buffer) + round_up(radius)
    ring, slots = lines + 12 * pitch, np.empty(size, np.uint32)
    for image in range(start // height, (stop - 1) // height + 1):
        first, last = max(start - image * height, 0), min(stop - image * height, height)
        for step in range((last - first + 3) // 4 * 4 + 2 * radius):
            y = border_index(first + step - radius, height, MIRROR)
            _multiply_row(source, shape, image, y, gain[image], buffer, ring + step % size * 3 * pitch, pitch)
            if step < size - 1 or (step + 1 - size) % 4:
                continue
            for i in range(size):
                slots[i] = ring + (step + 1 + i) % size * 3 * pitch
            top = first + step - size + 1
            soon = source, (image * height + y + 2) * width, out, (image * height + top) * width
            _blur_four_down(buffer, slots, taps, 2 * pitch + width, lines, 3 * pitch, soon)
            for row in range(top, min(top + 4, last)):
                line, target = lines + (row - top) * 3 * pitch, (image * height + row) * width
                for part in range(3):
                    extend_line(buffer, line + part * pitch, width, 1, radius, MIRROR)
                for x in range(0, width, 16):
                    xx, yy = (
                        _blur_across(buffer, line + x, taps),
                        _blur_across(buffer, line + 2 * pitch + x, taps),
                    )
                    xy = _blur_across(buffer, line + pitch + x, taps)
                    if k < 0:
                        value = (xx + yy) * 0.5 - simd.sqrt((xx - yy) * (xx - yy) * 0.25 + xy * xy)
                    else:
                        value = xx * yy - xy * xy - (xx + yy) * (xx + yy) * k
                    if x + 16 <= width:
                        simd.store(out, target + x, value)
                    else:
                        for lane in range(width - x):
                            out[target + x + lane] = value[lane]


def corner_response(planes: Any, gain: Any, taps: Any, k: float | None) -> Any:
    if planes.dtype != np.float32:
        return NotImplemented
    count, height, width = planes.shape
    # The central tap joins Sobel's eighth in the gain, which spares each blur a product.
    out, center = np.empty(planes.shape, np.float32), taps[len(taps) // 2]
    half = frozen(np.array(taps[len(taps) // 2 :]) / center, np.float32)
    arguments = (
        flat(planes),
        planes.shape,
        frozen(gain * (center / 8)),
        tuple(half) if len(half) == _USUAL_RADIUS + 1 else half,
    )
    run_bands(
        _response_rows, count * height, *arguments, -1.0 if k is None else k, out.reshape(-1), cost=3 * width
    )
    return out
