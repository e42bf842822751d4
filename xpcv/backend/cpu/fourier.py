"""Correlation of two tiles at once with a template, by FFT.

The tiles are square, small enough to stay in the cache, and serve as the real and the imaginary part.
A panel is eight columns of a tile, each row being eight real parts and eight imaginary ones, so that one
transform down a panel does eight columns at once.
"""

from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import helper, kernel


@helper
def _store_turned(work: Any, at: int, real: Any, imaginary: Any, twiddles: Any, k: int) -> None:
    cos, sin = twiddles[np.uint64(2 * k)], twiddles[np.uint64(2 * k + 1)]
    simd.store(work, at, real * cos - imaginary * sin)
    simd.store(work, at + 8, real * sin + imaginary * cos)


@kernel
def _transform(work: Any, panel: int, target: int, twiddles: Any, order: Any) -> None:
    """The FFT down a panel, which it spoils, into another. Two radix-2 stages share each pass."""
    side = length = len(order)
    while length >= 4:
        gap, stride = 4 * length, side // length
        for block in range(panel, panel + 16 * side, 16 * length):
            for j in range(length // 4):
                a = block + 16 * j
                b, c, d = a + gap, a + 2 * gap, a + 3 * gap
                ar, br, cr, dr = (
                    simd.load(work, a, 8),
                    simd.load(work, b, 8),
                    simd.load(work, c, 8),
                    simd.load(work, d, 8),
                )
                ai, bi = simd.load(work, a + 8, 8), simd.load(work, b + 8, 8)
                ci, di = simd.load(work, c + 8, 8), simd.load(work, d + 8, 8)
                ar, cr, br, dr = ar + cr, ar - cr, br + dr, br - dr
                ai, ci, bi, di = ai + ci, ai - ci, bi + di, bi - di
                simd.store(work, a, ar + br)
                simd.store(work, a + 8, ai + bi)
                _store_turned(work, b, ar - br, ai - bi, twiddles, 2 * j * stride)
                _store_turned(work, c, cr + di, ci - dr, twiddles, j * stride)
                _store_turned(work, d, cr - di, ci + dr, twiddles, 3 * j * stride)
        length //= 4
    for row in range(0, side, 2):
        first, second = simd.load(work, panel + 16 * row, 16), simd.load(work, panel + 16 * row + 16, 16)
        if length == 2:
            first, second = first + second, first - second
        simd.store(work, target + 16 * order[np.uint64(row)], first)
        simd.store(work, target + 16 * order[np.uint64(row + 1)], second)


@helper
def _transpose(work: Any, source: int, target: int, spare: int) -> None:
    """Turn eight rows of a panel, the real and the imaginary parts each by themselves."""
    for part in (0, 8):
        for row in range(8):
            simd.store(work, spare + 8 * row, simd.load(work, source + 16 * row + part, 8))
        for _ in range(3):  # unzipping 8 × 8 values three times transposes them
            values = simd.load(work, spare, 64)
            simd.store(work, spare, simd.strided(values, 0, 2))
            simd.store(work, spare + 32, simd.strided(values, 1, 2))
        for row in range(8):
            simd.store(work, target + 16 * row + part, simd.load(work, spare + 8 * row, 8))


@helper
def correlate_tiles(
    work: Any, tile: int, pitch: int, wanted: int, spectrum: Any, twiddles: Any, order: Any
) -> None:
    """Correlate panels `pitch` apart, in place, as far as column `wanted`. The two parts end up swapped."""
    side = len(order)
    first, second = tile + side // 8 * pitch, tile + (side // 8 + 1) * pitch
    for panel in range(tile, first, pitch):
        for at in range(0, 16 * side, 16):
            simd.store(work, first + at, simd.load(work, panel + at, 16))
        _transform(work, first, panel, twiddles, order)
    for rows in range(side // 8):
        for panel in range(side // 8):
            _transpose(work, tile + panel * pitch + 128 * rows, first + 128 * panel, second)
        _transform(work, first, second, twiddles, order)
        for at in range(0, 16 * side, 16):
            real, imaginary = simd.load(work, second + at, 8), simd.load(work, second + at + 8, 8)
            cos, sin = (
                simd.load(spectrum, 16 * side * rows + at, 8),
                simd.load(spectrum, 16 * side * rows + at + 8, 8),
            )
            # With the parts swapped, the forward transform is the inverse.
            simd.store(work, first + at + 8, real * cos - imaginary * sin)
            simd.store(work, first + at, real * sin + imaginary * cos)
        _transform(work, first, second, twiddles, order)
        for panel in range((wanted + 7) // 8):
            _transpose(work, second + 128 * panel, tile + panel * pitch + 128 * rows, first)
    for panel in range(tile, tile + (wanted + 7) // 8 * pitch, pitch):
        for at in range(0, 16 * side, 16):
            simd.store(work, first + at, simd.load(work, panel + at, 16))
        _transform(work, first, panel, twiddles, order)
