"""Kernels for template matching."""

import math
from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.fourier import correlate_tiles
from xpcv.backend.cpu.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.rows import copy_row, to_cache_line, with_slack
from xpcv.backend.threads import run_bands

_TILE_SIDES = (16, 32, 64, 128, 256, 512, 1024)
_EXACT, _ROUGH, _MISSING = range(3)
# float32 serves while every window's deviation is this share of the largest correlation in its tile.
_SAFE_SHARE = 0.008


@helper
def _slide_down(sums: Any, pixels: Any, row: int, tall: int, full: bool, typical: float) -> None:
    """Add a row to the column sums of values and squares, and if the window is `full` drop its oldest."""
    side = pixels.shape[2]
    for x in range(0, side, 8):
        new = simd.convert(simd.load(pixels, row * side + x, 8), np.float64) - typical
        change, squares = new, new * new
        if full:
            old = simd.convert(simd.load(pixels, (row - tall) * side + x, 8), np.float64) - typical
            change, squares = new - old, squares - old * old
        simd.store(sums, x, simd.load(sums, x, 8) + change)
        simd.store(sums, sums.shape[1] + x, simd.load(sums, sums.shape[1] + x, 8) + squares)


@helper
def _accumulate(sums: Any, count: int) -> None:
    """Rows 2 and 3 become the running totals of rows 0 and 1, two columns to a step."""
    linear = squares = 0.0
    for x in range(0, count, 2):
        one, two, three = np.uint64(x), np.uint64(x + 1), np.uint64(x + 2)
        sums[2, two], sums[3, two] = linear + sums[0, one], squares + sums[1, one]
        linear, squares = linear + (sums[0, one] + sums[0, two]), squares + (sums[1, one] + sums[1, two])
        sums[2, three], sums[3, three] = linear, squares


@kernel
def _score_tiles(
    source: Any,
    shape: Any,
    window: Any,
    levels: Any,
    pairs: Any,
    spectrum: Any,
    twiddles: Any,
    order: Any,
    out: Any,
    verdicts: Any,
    start: int,
    stop: int,
) -> None:
    """`pairs` is (N, 2, 3): the image, top and left of two tiles."""
    _, height, width = shape
    side, size = len(order), window[0] * window[1]
    pitch = 16 * side + 16
    work = np.zeros((side // 8 + 3) * pitch, spectrum.dtype)
    tile, pixels = to_cache_line(work), np.zeros((2, side, side), source.dtype)
    sums, line = np.zeros((4, side + 16)), np.zeros(side + 8, out.dtype)
    lanes = simd.load(np.arange(8.0), 0, 8)
    for pair in range(start, stop):
        missing, peak, faintest = False, simd.splat(out.dtype.type(0), 8), simd.splat(np.inf, 8)
        typical = np.zeros(2)
        for part in range(2):
            image, top, left = pairs[pair, part, 0], pairs[pair, part, 1], pairs[pair, part, 2]
            rows, columns = min(side, height - top), min(side, width - left)
            total = 0.0
            for y in range(rows):
                at = (image * height + top + y) * width + left
                for x in range(0, columns, 16):
                    simd.prefetch(source, at + 4 * width + x)
                copy_row(pixels.reshape(-1), (part * side + y) * side, source, at, columns)
                total += pixels[part, y, 7 * y % columns]
            typical[part] = source.dtype.type(min(max(total / rows, levels[image, 0]), levels[image, 1]))
            pixels[part, rows:] = typical[part]
            pixels[part, :, columns:] = typical[part]
            for y in range(side):
                for x in range(0, side, 8):
                    pixel = simd.load(pixels, (part * side + y) * side + x, 8)
                    missing |= simd.bits(abs(pixel) < np.inf) != 255
                    pixel = simd.minimum(simd.maximum(pixel, levels[image, 0]), levels[image, 1])
                    simd.store(pixels, (part * side + y) * side + x, pixel)
                    value = simd.convert(pixel, work.dtype) - typical[part]
                    simd.store(work, tile + x // 8 * pitch + 16 * y + 8 * part, value)
                    peak = simd.maximum(peak, simd.convert(abs(value), out.dtype))
        if missing:
            verdicts[pair] = _MISSING
            return
        correlate_tiles(work, tile, pitch, side - window[1] + 1, spectrum, twiddles, order)

        for part in range(2):
            image, top, left = pairs[pair, part, 0], pairs[pair, part, 1], pairs[pair, part, 2]
            columns = min(side, width - left) - window[1] + 1
            sums[:] = 0
            for y in range(min(side, height - top)):
                _slide_down(sums, pixels, part * side + y, window[0], y >= window[0], typical[part])
                row = y - window[0] + 1
                if row < 0:
                    continue
                _accumulate(sums, columns + window[1] - 1)
                for x in range(0, columns, 8):
                    linear, squares = 2 * (side + 16) + x, 3 * (side + 16) + x
                    plain = simd.load(sums, linear + window[1], 8) - simd.load(sums, linear, 8)
                    spread = simd.load(sums, squares + window[1], 8) - simd.load(sums, squares, 8)
                    spread -= plain * plain * (1 / size)
                    live = (spread > size * levels[image, 2]) & (lanes < columns - x)
                    product = simd.load(work, tile + x // 8 * pitch + 16 * row + 8 - 8 * part, 8)
                    product = simd.convert(product, out.dtype)
                    peak, faintest = (
                        simd.maximum(peak, abs(product)),
                        simd.where(live, simd.minimum(faintest, spread), faintest),
                    )
                    score = product / simd.sqrt(simd.convert(spread, out.dtype))
                    simd.store(line, x, simd.where(live, simd.minimum(simd.maximum(score, -1), 1), 0))
                at = (image * (height - window[0] + 1) + top + row) * (width - window[1] + 1) + left
                copy_row(out, at, line, 0, columns)
        verdicts[pair] = (
            _ROUGH if math.sqrt(simd.least(faintest)) < _SAFE_SHARE * simd.greatest(peak) else _EXACT
        )


def _tile_corners(shape: tuple[int, ...], window: tuple[int, ...], side: int) -> np.ndarray:
    """(N, 2, 3) pairs of tiles. Each image pairs its own, so that a batch gives what a loop gives."""
    tops, lefts = (
        range(0, full - own + 1, side - own + 1) for full, own in zip(shape[1:], window, strict=True)
    )
    corners = [(top, left) for top in tops for left in lefts]
    corners += corners[-1:] * (len(corners) % 2)
    return np.array([(image, *corner) for image in range(shape[0]) for corner in corners]).reshape(-1, 2, 3)


def normalized_correlation(planes: Any, template: Any, levels: Any) -> Any:
    count, height, width = planes.shape
    out = np.empty((count, height - template.shape[0] + 1, width - template.shape[1] + 1), planes.dtype)
    sides = [side for side in _TILE_SIDES if side >= 1.25 * max(template.shape)]
    if not sides:
        return NotImplemented

    def cost(side: int) -> float:
        tiles = math.prod(
            -(-full // (side - own + 1)) for full, own in zip(out.shape[1:], template.shape, strict=True)
        )
        return (tiles + 3) * side**2 * (math.log2(side) + side / 128)

    side = min(sides, key=cost)
    spectrum = np.conj(np.fft.fft2(template, (side, side))).reshape(side // 8, 8, side) / side**2
    spectrum = np.stack([spectrum.real, spectrum.imag], axis=1).transpose(0, 3, 1, 2)
    twiddles = np.exp(-2j * np.pi * np.arange(side) / side).view(np.float64)
    order = frozen(np.arange(side).reshape((2,) * (side.bit_length() - 1)).T.reshape(-1))
    pairs = _tile_corners(planes.shape, template.shape, side)
    for dtype in (np.float32, np.float64) if planes.dtype == np.float32 else (np.float64,):
        verdicts = np.zeros(len(pairs), np.int64)
        inputs = flat(planes), planes.shape, template.shape, frozen(levels), frozen(pairs)
        tables = flat(spectrum, dtype), flat(twiddles, dtype), order
        run_bands(_score_tiles, len(pairs), *inputs, *tables, out.reshape(-1), verdicts, cost=8 * side**2)
        if _MISSING in verdicts:
            return NotImplemented
        if len(pairs := pairs[verdicts == _ROUGH]) == 0:
            break
    return out


@kernel
def _turned_rows(padded: Any, choices: Any, bank: Any, sizes: Any, out: Any, start: int, stop: int) -> None:
    """The bank's rows are padded with zeros to whole vectors."""
    _, height, width = choices.shape
    _, side, _, room = bank.shape
    pitch = width + side - 1
    for row in range(start, stop):
        image, y = row // height, row % height
        for x in range(width):
            choice = choices[image, y, x]
            if choice < 0:
                continue
            corner = (image * (height + side - 1) + y) * pitch + x
            middle = padded[corner + side // 2 * (pitch + 1)]
            forward = backward = total = squares = simd.splat(np.float32(0), 16)
            for down in range(side):
                at = (choice * side + down) * 3 * room
                for right in range(0, room, 16):
                    counts = simd.load(bank, at + 2 * room + right, 16) > 0
                    value = simd.where(
                        counts, simd.load(padded, corner + down * pitch + right, 16) - middle, 0
                    )
                    forward += value * simd.load(bank, at + right, 16)
                    backward += value * simd.load(bank, at + room + right, 16)
                    total, squares = total + value, squares + value * value
            spread = simd.total(squares) - simd.total(total) * simd.total(total) / sizes[choice]
            if spread > 0:
                out[image, y, x, 0] = simd.total(forward) / np.sqrt(spread)
                out[image, y, x, 1] = simd.total(backward) / np.sqrt(spread)


def correlate_turned(padded: Any, choices: Any, bank: Any) -> Any:
    out = np.zeros((*choices.shape, 2), np.float32)
    rows = np.pad(bank.transpose(0, 2, 1, 3), [(0, 0)] * 3 + [(0, -bank.shape[3] % 16)])
    arguments = with_slack(padded), frozen(choices), frozen(rows), frozen(bank[:, 2].sum(axis=(1, 2))), out
    run_bands(_turned_rows, len(out) * out.shape[1], *arguments, cost=out.shape[2] * bank[0].size / 16)
    return out
