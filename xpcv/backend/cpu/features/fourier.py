"""Correlation of two tiles at once with a template, by FFT.

The tiles are square, small enough to stay in the cache, and serve as the real and the imaginary part.
A panel is eight columns of a tile, each row being eight real parts and eight imaginary ones, so that one
transform down a panel does eight columns at once.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, routine
from xpcv.backend.cpu.common.shuffles import exchange, straddle
from xpcv.backend.cpu.common.simd import Vector

_TILE_SIDES = (16, 32, 64, 128, 256, 512, 1024)
_SIGNS = np.repeat(np.array([-1, 1], np.float32), 8)


@helper
def _times_i(row: Vector, signs: Vector) -> Vector:
    """A row times i, and times whatever has scaled the `signs`."""
    return straddle(row, row, 8) * signs


@helper
def _twiddled(row: Vector, twiddles: NDArray[np.floating], k: int, signs: Vector) -> Vector:
    return row * twiddles[np.uint64(2 * k)] + _times_i(row, signs * twiddles[np.uint64(2 * k + 1)])


@helper
def _butterfly(work: NDArray[np.floating], at: int, gap: int, signs: Vector) -> tuple[Vector, ...]:
    """The transform of four rows `gap` apart, in bit-reversed order."""
    a, b = simd.load(work, at, 16), simd.load(work, at + gap, 16)
    c, d = simd.load(work, at + 2 * gap, 16), simd.load(work, at + 3 * gap, 16)
    a, c, b, d = a + c, a - c, b + d, _times_i(b - d, signs)
    return a + b, a - b, c - d, c + d


@routine
def _transform(
    work: NDArray[np.floating],
    panel: int,
    target: int,
    twiddles: NDArray[np.floating],
    order: NDArray[np.int64],
) -> None:
    """The FFT down a panel, which it spoils, into another. `order` reverses the bits of a row's number."""
    side = length = len(order)
    signs = simd.convert(simd.load(_SIGNS, 0, 16), work.dtype)
    while length > 4:
        gap, stride = 4 * length, side // length
        for j in range(length // 4):
            for block in range(stride):
                at = panel + 16 * j + 4 * gap * block
                a, b, c, d = _butterfly(work, at, gap, signs)
                simd.store(work, at, a)
                simd.store(work, at + gap, _twiddled(b, twiddles, 2 * j * stride, signs))
                simd.store(work, at + 2 * gap, _twiddled(c, twiddles, j * stride, signs))
                simd.store(work, at + 3 * gap, _twiddled(d, twiddles, 3 * j * stride, signs))
        length //= 4
    # The last pass needs no twiddles, and puts the rows in order.
    for row in range(0, side, length):
        at, slot = panel + 16 * row, target + 16 * order[np.uint64(row)]
        if length == 2:
            first, second = simd.load(work, at, 16), simd.load(work, at + 16, 16)
            simd.store(work, slot, first + second)
            simd.store(work, slot + 8 * side, first - second)
        else:
            a, b, c, d = _butterfly(work, at, 16, signs)
            simd.store(work, slot, a)
            simd.store(work, slot + 8 * side, b)
            simd.store(work, slot + 4 * side, c)
            simd.store(work, slot + 12 * side, d)


@helper
def _half_transposed(work: NDArray[np.floating], at: int) -> tuple[Vector, ...]:
    a, b = exchange(simd.load(work, at, 16), simd.load(work, at + 16, 16), 1)
    c, d = exchange(simd.load(work, at + 32, 16), simd.load(work, at + 48, 16), 1)
    (a, c), (b, d) = exchange(a, c, 2), exchange(b, d, 2)
    return a, b, c, d


@helper
def _transpose(work: NDArray[np.floating], source: int, target: int) -> None:
    """Transpose eight rows of a panel, the real and the imaginary parts each by themselves."""
    upper, lower = _half_transposed(work, source), _half_transposed(work, source + 64)
    for row in range(4):
        first, second = exchange(upper[row], lower[row], 4)
        simd.store(work, target + 16 * row, first)
        simd.store(work, target + 16 * row + 64, second)


@helper
def correlate_tiles(
    work: NDArray[np.floating],
    tile: int,
    pitch: int,
    wanted: int,
    spectrum: NDArray[np.floating],
    twiddles: NDArray[np.floating],
    order: NDArray[np.int64],
) -> None:
    """Correlate panels `pitch` apart, in slot, as far as column `wanted`. The two parts end up swapped."""
    side = len(order)
    first, second = tile + side // 8 * pitch, tile + (side // 8 + 1) * pitch
    for panel in range(tile, first, pitch):
        for at in range(0, 16 * side, 16):
            simd.store(work, first + at, simd.load(work, panel + at, 16))
        _transform(work, first, panel, twiddles, order)
    for rows in range(side // 8):
        for panel in range(side // 8):
            _transpose(work, tile + panel * pitch + 128 * rows, first + 128 * panel)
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
            _transpose(work, second + 128 * panel, tile + panel * pitch + 128 * rows)
    for panel in range(tile, tile + (wanted + 7) // 8 * pitch, pitch):
        for at in range(0, 16 * side, 16):
            simd.store(work, first + at, simd.load(work, panel + at, 16))
        _transform(work, first, panel, twiddles, order)


def _tile_corners(shape: tuple[int, ...], window: tuple[int, ...], side: int) -> np.ndarray:
    """(N, 2, 3) pairs of tiles. Each image pairs its own, so that a batch gives what a loop gives."""
    tops, lefts = (
        range(0, full - own + 1, side - own + 1) for full, own in zip(shape[1:], window, strict=True)
    )
    corners = [(top, left) for top in tops for left in lefts]
    corners += corners[-1:] * (len(corners) % 2)
    return np.array([(image, *corner) for image in range(shape[0]) for corner in corners]).reshape(-1, 2, 3)


@functools.lru_cache(maxsize=16)
def _tiling(shape: tuple[int, ...], window: tuple[int, ...]) -> tuple[np.ndarray, ...] | None:
    sides = [side for side in _TILE_SIDES if side >= 1.25 * max(window)]
    if not sides:
        return None

    def cost(side: int) -> float:
        tiles = math.prod(
            (full - own) // (side - own + 1) + 1 for full, own in zip(shape[1:], window, strict=True)
        )
        return (tiles + 3) * side**2 * (math.log2(side) + side / 128)

    side = min(sides, key=cost)
    twiddles = np.exp(-2j * np.pi * np.arange(side) / side).view(np.float64)
    order = frozen(np.arange(side).reshape((2,) * (side.bit_length() - 1)).T.reshape(-1))
    return _tile_corners(shape, window, side), twiddles, order


def tile_plan(shape: tuple[int, ...], template: NDArray[np.float64]) -> tuple[np.ndarray, ...] | None:
    """For (B, H, W) planes: the pairs of tiles and the tables of `correlate_tiles`, unless no tile fits."""
    if (tiling := _tiling(shape, template.shape)) is None:
        return None
    pairs, twiddles, order = tiling
    side, half = len(order), len(order) // 2 + 1
    # The conjugate of the transform, transposed. The template is real, so half of it gives the rest.
    spectrum = np.empty((side, side), complex)
    np.fft.ifft(np.fft.ihfft(template, side).T, side, out=spectrum[:half])
    mirrored = spectrum[half - 2 : 0 : -1]
    np.conj(mirrored[:, 0], out=spectrum[half:, 0])
    np.conj(mirrored[:, :0:-1], out=spectrum[half:, 1:])
    panels = spectrum.reshape(side, side // 8, 8).swapaxes(0, 1)
    return pairs, np.stack([panels.real, panels.imag], axis=2), twiddles, order
