"""Kernels for template matching."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import slide
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import copy_row, to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.features.fourier import correlate_tiles, tile_plan
from xpcv.backend.threads import run_bands

_EXACT, _ROUGH, _MISSING = range(3)
# float32 serves while every window's deviation is this fraction of the largest correlation in its tile.
_SAFE_FRACTION = 0.008


@helper
def _fill_tile(
    source: NDArray[np.floating],
    width: int,
    size: tuple[int, int],
    caps: NDArray[np.float64],
    pixels: NDArray,
    panels: NDArray[np.floating],
    pitch: int,
) -> tuple[float, float]:
    """Cap the first `size` rows and columns into `pixels`, and less a typical one into a part of the panels.

    Returns that typical pixel, and the farthest from it, which is NaN if one is missing.
    """
    (rows, columns), side = size, len(pixels)
    low, high, total = pixels.dtype.type(caps[0]), pixels.dtype.type(caps[1]), 0.0
    for y in range(0, rows, 8):
        total += source[y * width + 7 * y % columns]
    typical = pixels.dtype.type(min(max(total / ((rows + 7) // 8), low), high))
    peak = missing = blank = simd.splat(pixels.dtype.type(0), 8)
    for y in range(side):
        whole = columns & -8 if y < rows else 0
        for x in range(whole, side, 8):
            simd.store(pixels, y * side + x, blank + typical)
        for x in range(whole, columns if y < rows else 0):
            pixels[y, x] = source[y * width + x]
        for x in range(0, side, 8):
            simd.prefetch(source, (y + 4) * width + x)
            pixel = simd.load(source, y * width + x, 8) if x < whole else simd.load(pixels, y * side + x, 8)
            missing += pixel - pixel
            pixel = simd.minimum(simd.maximum(pixel, low), high)
            peak = simd.maximum(peak, abs(pixel - typical))
            simd.store(pixels, y * side + x, pixel)
            simd.store(panels, (x >> 3) * pitch + 16 * y, simd.convert(pixel, panels.dtype) - typical)
    return typical, simd.greatest(peak) + simd.total(missing)


@helper
def _slide_down(sums: NDArray[np.float64], pixels: NDArray, row: int, tall: int, typical: float) -> None:
    """Add a row to the column sums of values and squares, and drop the one that leaves the window."""
    side = len(pixels)
    for x in range(0, side, 8):
        new = simd.convert(simd.load(pixels, row * side + x, 8), np.float64) - typical
        change, squares = new, new * new
        if row >= tall:
            old = simd.convert(simd.load(pixels, (row - tall) * side + x, 8), np.float64) - typical
            change, squares = new - old, squares - old * old
        simd.store(sums, 1 + x, simd.load(sums, 1 + x, 8) + change)
        simd.store(sums, sums.shape[1] + 1 + x, simd.load(sums, sums.shape[1] + 1 + x, 8) + squares)


@helper
def _slide_across(sums: NDArray[np.float64], at: int, wide: int, before: Vector) -> tuple[Vector, Vector]:
    """The sums of four windows, given that of the one `before` in every lane, and the same for the next."""
    steps = simd.load(sums, at + wide, 4) - simd.load(sums, at, 4)
    steps += slide(steps, -1)
    steps += slide(steps, -2)
    return before + steps, before + steps[3]


@helper
def _spreads(
    sums: NDArray[np.float64], window: tuple[int, ...], columns: int, out: NDArray[np.floating]
) -> None:
    """The sums of squared deviations in a row of windows. Column sums start at index 1."""
    wide, pitch, fraction = window[1], sums.shape[1], 1 / (window[0] * window[1])
    linear = squares = simd.splat(0.0, 4)
    for x in range(0, wide - 3, 4):
        linear, squares = linear + simd.load(sums, x, 4), squares + simd.load(sums, pitch + x, 4)
    linear, squares = simd.splat(simd.total(linear), 4), simd.splat(simd.total(squares), 4)
    for x in range(wide & -4, wide):
        linear, squares = linear + sums[0, x], squares + sums[1, x]
    for x in range(0, columns, 4):
        plain, linear = _slide_across(sums, x, wide, linear)
        spread, squares = _slide_across(sums, pitch + x, wide, squares)
        simd.store(out, x, spread - plain * plain * fraction)
    simd.store(out, columns, simd.splat(0.0, 8))


@kernel
def _score_tiles(
    source: NDArray[np.floating],
    shape: tuple[int, ...],
    window: tuple[int, ...],
    levels: NDArray[np.float64],
    pairs: NDArray[np.int64],
    spectrum: NDArray[np.floating],
    twiddles: NDArray[np.floating],
    order: NDArray[np.int64],
    out: NDArray[np.floating],
    verdicts: NDArray[np.int64],
    start: int,
    stop: int,
) -> None:
    """`pairs` is (N, 2, 3): the image, top and left of two tiles."""
    _, height, width = shape
    side, kind = len(order), out.dtype
    pitch = 16 * side + 16
    work = np.zeros((side // 8 + 3) * pitch, spectrum.dtype)
    tile, pixels = to_cache_line(work), np.empty((2, side, side), kind)
    sums, spreads, line = np.empty((2, side + 16)), np.empty(side + 8), np.empty(side + 8, kind)
    typical = np.empty(2)
    for pair in range(start, stop):
        peak, faintest = simd.splat(kind.type(0), 8), simd.splat(kind.type(np.inf), 8)
        for part in range(2):
            image, top, left = pairs[pair, part, 0], pairs[pair, part, 1], pairs[pair, part, 2]
            corner, size = (
                (image * height + top) * width + left,
                (min(side, height - top), min(side, width - left)),
            )
            typical[part], farthest = _fill_tile(
                source[corner:], width, size, levels[image], pixels[part], work[tile + 8 * part :], pitch
            )
            if farthest != farthest:
                verdicts[pair] = _MISSING
                return
            peak = simd.maximum(peak, farthest)
        correlate_tiles(work, tile, pitch, side - window[1] + 1, spectrum, twiddles, order)

        for part in range(2):
            image, top, left = pairs[pair, part, 0], pairs[pair, part, 1], pairs[pair, part, 2]
            columns, own = min(side, width - left) - window[1] + 1, pixels[part]
            min_spread = kind.type(window[0] * window[1] * levels[image, 2])
            sums[:] = 0
            for y in range(min(side, height - top)):
                _slide_down(sums, own, y, window[0], typical[part])
                row = y - window[0] + 1
                if row < 0:
                    continue
                _spreads(sums, window, columns, spreads)
                for x in range(0, columns, 8):
                    spread = simd.convert(simd.load(spreads, x, 8), kind)
                    at = tile + (x >> 3) * pitch + 16 * row + 8 - 8 * part
                    simd.prefetch(work, at + 32)
                    product, live = simd.convert(simd.load(work, at, 8), kind), spread > min_spread
                    peak = simd.maximum(peak, abs(product))
                    faintest = simd.minimum(faintest, simd.where(live, spread, np.inf))
                    score = simd.minimum(simd.maximum(product / simd.sqrt(spread), -1), 1)
                    simd.store(line, x, simd.where(live, score, 0))
                at = (image * (height - window[0] + 1) + top + row) * (width - window[1] + 1) + left
                copy_row(out, at, line, 0, columns)
        verdicts[pair] = (
            _ROUGH if math.sqrt(simd.least(faintest)) < _SAFE_FRACTION * simd.greatest(peak) else _EXACT
        )


def normalized_correlation(
    planes: NDArray[np.floating], template: NDArray[np.float64], levels: NDArray[np.float64]
) -> NDArray[np.floating]:
    count, height, width = planes.shape
    out = np.empty((count, height - template.shape[0] + 1, width - template.shape[1] + 1), planes.dtype)
    if (plan := tile_plan(planes.shape, template)) is None:
        return NotImplemented
    pairs, spectrum, twiddles, order = plan
    for dtype in (np.float32, np.float64) if planes.dtype == np.float32 else (np.float64,):
        verdicts = np.zeros(len(pairs), np.int64)
        inputs = flat(planes), planes.shape, template.shape, frozen(levels), frozen(pairs)
        tables = flat(spectrum, dtype), flat(twiddles, dtype), order
        run_bands(
            _score_tiles, len(pairs), *inputs, *tables, out.reshape(-1), verdicts, cost=8 * order.size**2
        )
        if _MISSING in verdicts:
            return NotImplemented
        if len(pairs := pairs[verdicts == _ROUGH]) == 0:
            break
    return out
