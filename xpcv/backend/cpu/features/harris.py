"""The kernel of the corner responses.

It works on tiles of eight rows that stay in the first cache. Blurring across is bound by unaligned loads and
blurring down by arithmetic, so one loop does both, and each hides the other.
"""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import REGISTER_BYTES
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import LANES, MIRROR, border_index, store_part, to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_USUAL_RADIUS = 4  # of σ = 1, whose window of rows stays in registers
_TILE_WIDTH = 128
_WIDTH = REGISTER_BYTES // 4  # columns at a time
_Taps = tuple[np.float32, ...] | NDArray[np.float32]
_Load = Callable[[NDArray[np.float32], int], Vector]


@helper
def _one(source: NDArray[np.float32], at: int) -> Vector:
    return simd.load(source, at, 1)


@helper
def _vector(source: NDArray[np.float32], at: int) -> Vector:
    return simd.load(source, at, _WIDTH)


@helper
def _four(buffer: NDArray[np.float32], at: int, apart: int) -> tuple[Vector, ...]:
    first_two = _vector(buffer, at), _vector(buffer, at + apart)
    return *first_two, _vector(buffer, at + 2 * apart), _vector(buffer, at + 3 * apart)


@helper
def _sobel_row(
    source: NDArray[np.float32], row: int, x: tuple[int, int, int], lanes: _Load
) -> tuple[Vector, Vector]:
    """`x` is the left neighbour's column, the pixel's own and the right neighbour's."""
    left, right = lanes(source, row + x[0]), lanes(source, row + x[2])
    return right - left, lanes(source, row + x[1]) * 2 + (left + right)


@helper
def _multiply_column(
    source: NDArray[np.float32],
    rows: NDArray[np.int64],
    gains: NDArray[np.float32],
    x: tuple[int, int, int],
    tile: NDArray[np.float32],
    at: int,
    pitch: int,
    lanes: _Load,
) -> None:
    step_above, sum_above = _sobel_row(source, rows[0], x, lanes)
    own_step, own_sum = _sobel_row(source, rows[1], x, lanes)
    gain = abs(gains[0])
    for row in range(8):
        step_below, sum_below = _sobel_row(source, rows[row + 2], x, lanes)
        dx, dy = (own_step * 2 + (step_above + step_below)) * gain, (sum_below - sum_above) * gains[row]
        simd.store(tile, at + row * pitch, dx * dx)
        simd.store(tile, at + (8 + row) * pitch, dx * dy)
        simd.store(tile, at + (16 + row) * pitch, dy * dy)
        step_above, sum_above, own_step, own_sum = own_step, own_sum, step_below, sum_below


@helper
def _multiply_tile(
    source: NDArray[np.float32],
    rows: NDArray[np.int64],
    gains: NDArray[np.float32],
    width: int,
    span: tuple[int, int],
    tile: NDArray[np.float32],
    origin: int,
    pitch: int,
) -> None:
    """Eight rows each of xx, xy and yy, for the columns in `span`. Column 0 would lie at `origin`."""
    left, right = span
    low, high = max(left, 1), min(right, width - 1)
    high = high if high - low >= _WIDTH else low
    for x in range(low, high, _WIDTH):
        x = min(x, high - _WIDTH)
        _multiply_column(source, rows, gains, (x - 1, x, x + 1), tile, origin + x, pitch, _vector)
    for i in range(right - left - (high - low)):
        x = left + i if left + i < low else left + i + high - low
        own = border_index(x, width, MIRROR)
        near = border_index(own - 1, width, MIRROR), own, border_index(own + 1, width, MIRROR)
        _multiply_column(source, rows, gains, near, tile, origin + x, pitch, _one)


@helper
def _pair(buffer: NDArray[np.float32], at: int, offset: int) -> Vector:
    return _vector(buffer, at - offset) + _vector(buffer, at + offset)


@helper
def _blur_four(
    buffer: NDArray[np.float32], at: int, apart: int, step: int, taps: _Taps, target: int, gap: int
) -> None:
    """Four vectors, blurred along `step`. `taps` run from the centre outward, and the first is 1."""
    a, b, c, d = _four(buffer, at, apart)
    for i in range(1, len(taps)):
        a += _pair(buffer, at, i * step) * taps[i]
        b += _pair(buffer, at + apart, i * step) * taps[i]
        c += _pair(buffer, at + 2 * apart, i * step) * taps[i]
        d += _pair(buffer, at + 3 * apart, i * step) * taps[i]
    simd.store(buffer, target, a)
    simd.store(buffer, target + gap, b)
    simd.store(buffer, target + 2 * gap, c)
    simd.store(buffer, target + 3 * gap, d)


@helper
def _blur_column(
    buffer: NDArray[np.float32], at: int, pitch: int, taps: _Taps, history: int, window: int
) -> None:
    """Blur eight rows across, and then down together with the earlier ones in `history`, which moves on.

    Results go a radius to the left, over products that no later column needs.
    """
    radius = len(taps) - 1
    for i in range(2 * radius):
        simd.store(buffer, window + _WIDTH * i, _vector(buffer, history + _WIDTH * i))
    for row in range(0, 8, 4):
        _blur_four(buffer, at + row * pitch, pitch, 1, taps, window + _WIDTH * (2 * radius + row), _WIDTH)
    for row in range(0, 8, 4):
        _blur_four(
            buffer, window + _WIDTH * (radius + row), _WIDTH, _WIDTH, taps, at + row * pitch - radius, pitch
        )
    for i in range(2 * radius):
        simd.store(buffer, history + _WIDTH * i, _vector(buffer, window + _WIDTH * (8 + i)))


@helper
def _slide(
    window: tuple[Vector, ...], buffer: NDArray[np.float32], at: int, taps: _Taps, history: int
) -> tuple[Vector, ...]:
    """The oldest row is read only now, since there are no registers to spare for it."""
    b, c, d, e, f, g, h = window
    total = e + (d + f) * taps[1] + (c + g) * taps[2] + (b + h) * taps[3]
    new = _vector(buffer, at)
    for i in range(1, _USUAL_RADIUS + 1):
        new += _pair(buffer, at, i) * taps[i]
    total += (_vector(buffer, history) + new) * taps[4]
    simd.store(buffer, history, new)
    simd.store(buffer, at - _USUAL_RADIUS, total)
    return c, d, e, f, g, h, new


@helper
def _slide_four(
    window: tuple[Vector, ...], buffer: NDArray[np.float32], at: int, pitch: int, taps: _Taps, history: int
) -> tuple[Vector, ...]:
    window = _slide(window, buffer, at, taps, history)
    window = _slide(window, buffer, at + pitch, taps, history + _WIDTH)
    window = _slide(window, buffer, at + 2 * pitch, taps, history + 2 * _WIDTH)
    return _slide(window, buffer, at + 3 * pitch, taps, history + 3 * _WIDTH)


@helper
def _blur_usual_column(buffer: NDArray[np.float32], at: int, pitch: int, taps: _Taps, history: int) -> None:
    """`_blur_column`, with the window in registers."""
    window = _four(buffer, history, _WIDTH)[1:] + _four(buffer, history + 4 * _WIDTH, _WIDTH)
    window = _slide_four(window, buffer, at, pitch, taps, history)
    _slide_four(window, buffer, at + 4 * pitch, pitch, taps, history + 4 * _WIDTH)


@helper
def _response(buffer: NDArray[np.float32], at: int, apart: int, k: float) -> Vector:
    xx, xy, yy = (
        simd.load(buffer, at, LANES),
        simd.load(buffer, at + apart, LANES),
        simd.load(buffer, at + 2 * apart, LANES),
    )
    if k < 0:
        return (xx + yy) * 0.5 - simd.sqrt((xx - yy) * (xx - yy) * 0.25 + xy * xy)
    return xx * yy - xy * xy - (xx + yy) * (xx + yy) * k


@kernel
def _response_rows(
    source: NDArray[np.float32],
    shape: tuple[int, ...],
    gain: NDArray[np.float32],
    taps: _Taps,
    center: float,
    k: float,
    out: NDArray[np.float32],
    start: int,
    stop: int,
) -> None:
    """A negative `k` asks for the lesser eigenvalue."""
    _, height, width = shape
    radius, earlier = len(taps) - 1, 2 * len(taps) - 2
    across = _TILE_WIDTH * (1 + radius // 16)
    pitch, history_size = (
        -(-(across + earlier) // _WIDTH) * _WIDTH,
        3 * earlier * (width // _WIDTH + 1) * _WIDTH,
    )
    buffer = np.zeros(24 * pitch + history_size + _WIDTH * (earlier + 8) + 64, np.float32)
    tile = to_cache_line(buffer)
    window = tile + 24 * pitch + history_size
    rows, gains = np.empty(10, np.int64), np.empty(8, np.float32)
    for image in range(start // height, (stop - 1) // height + 1):
        first, last = max(start - image * height, 0), min(stop - image * height, height)
        for top in range(first - (earlier + 7) // 8 * 8, last, 8):
            for i in range(10):
                rows[i] = (image * height + border_index(top + radius - 1 + i, height, MIRROR)) * width
            for i in range(8):  # mirrored rows run backward
                gains[i] = gain[image] * (center if rows[i + 2] >= rows[i] else -center)
            history, target = tile + 24 * pitch, (image * height + top) * width
            ahead, soon_read, soon_written = 0, rows[9] + width, target + 8 * width
            for left in range(0, width, across):
                count = min(across, width - left)
                span = left - radius, left + count + radius
                _multiply_tile(source, rows, gains, width, span, buffer, tile + radius - left, pitch)
                for part in range(tile + radius, tile + 24 * pitch, 8 * pitch):
                    for at in range(part, part + count, _WIDTH):
                        for line in range(_WIDTH // 4):  # the next eight rows, bit by bit
                            simd.prefetch(source, soon_read + ahead + 11 * line)
                            simd.prefetch(out, soon_written + ahead + 11 * line)
                        if radius == _USUAL_RADIUS:
                            _blur_usual_column(buffer, at, pitch, taps, history)
                        else:
                            _blur_column(buffer, at, pitch, taps, history, window)
                        history, ahead = history + _WIDTH * earlier, ahead + 11 * (_WIDTH // 4)
                for row in range(min(8, last - top) if top >= first else 0):
                    for x in range(0, count, LANES):
                        value = _response(buffer, tile + row * pitch + x, 8 * pitch, k)
                        store_part(out, target + row * width + left + x, value, count - x)


@functools.lru_cache(maxsize=16)
def _half(taps: tuple[float, ...]) -> tuple[_Taps, float]:
    """The taps from the centre outward, over the central one. That joins Sobel's eighth in the gain."""
    center = taps[len(taps) // 2]
    half = frozen(np.array(taps[len(taps) // 2 :]) / center, np.float32)
    return tuple(half) if len(half) == _USUAL_RADIUS + 1 else half, center / 8


def corner_response(
    planes: NDArray[np.floating], unit: NDArray[np.float32] | None, taps: tuple[float, ...], k: float | None
) -> NDArray[np.float32]:
    if planes.dtype != np.float32:
        return NotImplemented
    (count, height, width), out = planes.shape, np.empty(planes.size, np.float32)
    gain = np.ones(count, np.float32) if unit is None else 1 / np.where(unit > 0, unit, 1)
    arguments = flat(planes), planes.shape, frozen(gain), *_half(taps), -1.0 if k is None else k, out
    run_bands(_response_rows, count * height, *arguments, cost=3 * width)
    return out.reshape(planes.shape)
