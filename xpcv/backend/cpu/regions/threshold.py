"""Kernels for Otsu's and Sauvola's thresholds."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.color.histogram import count_levels
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import accumulate, is_integer, store_some
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import MIRROR, border_index, copy_row, round_up
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.filters.pad import margin_moves, move_columns
from xpcv.backend.threads import run_bands

_MIN_PAIRED = 2**19  # pixels
_STRIP = 6  # windows tall
# Running sums in float64 of values up to so many whites leave no more than this trace.
_TAME, _TRACE = 100.0, 1e-10
_WHOLE, _DOUBLE = (np.empty(0, np.int32), np.empty(0, np.float32)), (np.empty(0), np.empty(0))


@helper
def _scale(span: float, per_step: float) -> np.float32:
    return np.float32(per_step) / np.float32(max(span, 1e-30))


@kernel
def _total_rows(
    planes: NDArray,
    lows: NDArray,
    spans: NDArray,
    per_step: float,
    bins: int,
    shift: int,
    start: int,
    stop: int,
) -> NDArray:
    width, highest = planes.shape[1], (bins << shift) - 1
    totals = np.zeros((len(lows), bins, 2), np.int64)
    line, steps = np.zeros(round_up(width), np.float32), np.empty(round_up(width), np.int32)
    for row in range(start, stop):
        image = row * len(lows) // len(planes)
        low, span, scale = lows[image], spans[image], _scale(spans[image], per_step)
        copy_row(line, 0, planes[row], 0, width)
        for x in range(0, width, 16):
            values = simd.load(line, x, 16)
            step = simd.minimum(simd.maximum((values - low + span) * scale, 0), highest)
            simd.store(steps, x, simd.where(abs(values) < np.inf, step, -1))
        for x in range(width):
            if steps[x] >= 0:
                totals[image, np.uint64(steps[x] >> shift), 0] += 1
                totals[image, np.uint64(steps[x] >> shift), 1] += steps[x]
    return totals


@kernel
def _total_levels(
    counts: NDArray, low: float, span: float, per_step: float, shift: int, out: NDArray
) -> None:
    scale, highest = _scale(span, per_step), np.float32((len(out) << shift) - 1)
    for level in range(len(counts)):
        step = np.int64(min(max((np.float32(level) - low + span) * scale, np.float32(0)), highest))
        out[np.uint64(step >> shift), 0] += counts[level]
        out[np.uint64(step >> shift), 1] += counts[level] * step


def _counts(plane: NDArray) -> NDArray:
    """The bytes of a large plane are counted in pairs, which halves the writes to the table."""
    if plane.itemsize > 1 or plane.size % 2 or plane.size < _MIN_PAIRED:
        return count_levels(plane, 1)[0]
    pairs = count_levels(flat(plane).view(np.uint16), 1).reshape(256, 256)
    return pairs.sum(axis=0) + pairs.sum(axis=1)


def level_totals(
    planes: NDArray, low: NDArray, span: NDArray, per_span: float, bins: int, shift: int
) -> NDArray:
    per_step = per_span * 2**shift
    if planes.dtype.kind == "u" and planes[0].size >= 256**planes.itemsize:
        totals = np.zeros((len(planes), bins, 2), np.int64)
        for i in range(len(planes)):
            _total_levels(_counts(planes[i]), low[i], span[i], per_step, shift, totals[i])
        return totals
    rows = frozen(planes, np.float32).reshape(-1, planes.shape[2])
    arguments = rows, frozen(low), frozen(span), per_step, bins, shift
    first, *others = run_bands(_total_rows, len(rows), *arguments, cost=rows.shape[1])
    return sum(others, first)


@kernel
def _best_splits(totals: NDArray, span: NDArray, per_span: float, tie: float, out: NDArray) -> None:
    count, bins, _ = totals.shape
    between, filled = np.empty(bins), np.empty(bins + 1, np.int64)
    for image in range(count):
        pixels = moments = size = 0
        for first in range(0, bins, 32):
            if first + 32 <= bins and not simd.bits(simd.load(totals, 2 * (image * bins + first), 64) != 0):
                continue
            for i in range(first, min(first + 32, bins)):
                pixels, moments = pixels + totals[image, i, 0], moments + totals[image, i, 1]
                filled[np.uint64(size)] = i
                size += totals[image, i, 0] != 0
        weight = moment = best = 0.0
        for i in range(size - 1):
            weight, moment = weight + totals[image, filled[i], 0], moment + totals[image, filled[i], 1]
            between[i] = (moments * weight - moment * pixels) ** 2 / (weight * (pixels - weight))
            best = max(best, between[i])
        out[image] = np.inf
        for i in range(size - 2, -1, -1):
            if best > 0 and between[i] >= best * tie:
                middle = np.float32((filled[i] + filled[i + 1] + 1) / 2)
                out[image] = (middle / np.float32(per_span) - np.float32(1)) * span[image]


def otsu_level(totals: NDArray, span: NDArray, per_span: float, tie: float) -> NDArray:
    out = np.empty(len(span), np.float32)
    _best_splits(frozen(totals), frozen(span), per_span, tie, out)
    return out


@helper
def _above_black(lines: NDArray, at: int, black: float, sums: NDArray) -> Vector:
    return simd.convert(simd.load(lines, at, 16) - black, sums.dtype)


@helper
def _slide_down(sums: NDArray, at: int, lines: NDArray, black: float, white: float) -> bool:
    """Add the first of three lines to the sums of values and of squares, and take away the second.

    Returns whether no value is missing or huge.
    """
    tame, pitch = simd.splat(np.float32(0), 16) == 0, len(lines) // 3
    for x in range(0, pitch, 16):
        new, old = _above_black(lines, x, black, sums), _above_black(lines, pitch + x, black, sums)
        if not is_integer(sums):
            tame &= abs(new) < _TAME * white
        squares = sums.shape[1] + at + x
        simd.store(sums, at + x, simd.load(sums, at + x, 16) + (new - old))
        simd.store(sums, squares, simd.load(sums, squares, 16) + (new - old) * (new + old))
    return simd.bits(~tame) == 0


@helper
def _window_sum(totals: NDArray, at: int, columns: int, lines: NDArray) -> Vector:
    return simd.convert(simd.load(totals, at + columns, 16) - simd.load(totals, at, 16), lines.dtype)


@kernel
def _sauvola_rows(
    planes: NDArray,
    frames: NDArray,
    window: tuple[int, ...],
    moves: NDArray,
    k: float,
    kinds: tuple[NDArray, NDArray],
    out: NDArray,
    start: int,
    stop: int,
) -> bool:
    """Running sums down, and cumulative ones across, begun afresh for each strip of rows so that threads
    change nothing. `frames` has each image's black and white, and `kinds` the dtypes of sums and of means.
    Returns whether all pixels were tame."""
    (_, height, width), (rows, columns) = planes.shape, window
    source, margin, tall = planes.reshape(-1), round_up(columns), _STRIP * rows
    pitch, strips = round_up(width) + 2 * margin, (height - 1) // tall + 1
    length, exact, real = -(-width // 16) * 16, kinds[0].dtype, kinds[1].dtype
    sums, totals, lines = np.zeros((2, pitch), exact), np.zeros((2, pitch), exact), np.empty(3 * length, real)
    for strip in range(start, stop):
        image, top = strip // strips, strip % strips * tall
        black, white = frames[image, 0], frames[image, 1]
        for x in range(pitch):
            sums[0, x] = sums[1, x] = 0
        for x in range(len(lines)):
            lines[x] = black
        for y in range(top - rows + 1, min(top + tall, height)):
            for old in range(1 + (y > top)):
                row = image * height + border_index(y + (rows - 1) // 2 - old * rows, height, MIRROR)
                copy_row(lines, old * length, source, row * width, width)
            if not _slide_down(sums, margin, lines, black, white):
                return False
            if y < top:
                continue
            move_columns(sums[0], margin, moves, sums[0], margin)
            move_columns(sums[1], margin, moves, sums[1], margin)
            linear = squares = simd.splat(exact.type(0), 16)
            for x in range(0, width + columns, 16):
                at = margin - columns // 2 + x
                running, linear = accumulate(simd.load(sums, at, 16), linear, 1)
                simd.store(totals, 1 + x, running)
                running, squares = accumulate(simd.load(sums, pitch + at, 16), squares, 1)
                simd.store(totals, pitch + 1 + x, running)
            at, area, unit = (image * height + y) * width, rows * columns, 1 / np.float64(white)
            copy_row(lines, 2 * length, source, at, width)
            for x in range(0, width, 16):
                mean = _window_sum(totals, x, columns, lines) / area  # exact where the image is flat
                variance = _window_sum(totals, pitch + x, columns, lines) * (1 / area) - mean * mean
                deviation = simd.sqrt(simd.maximum(simd.convert(variance * unit * unit, np.float32), 0))
                level = simd.convert(mean, np.float32) * ((deviation * 2 - 1) * k + 1)
                # Running sums leave a trace of rounding, which must not make black brighter than black.
                level = simd.where(abs(level) < _TRACE * white, 0, level)
                value = simd.convert(simd.load(lines, 2 * length + x, 16) - black, np.float32)
                store_some(out, at + x, simd.convert(value > level, np.uint8), width - x)
    return True


def sauvola_mask(planes: NDArray, low: NDArray, high: NDArray, window: tuple[int, int], k: float) -> NDArray:
    (count, height, width), out, black = planes.shape, np.empty(planes.shape, np.uint8), np.minimum(low, 0)
    frames = np.array([black, np.where(high > black, high - black, 1)]).T
    moves = margin_moves(width, 1, (window[1] // 2,) * 2, "mirror")
    # A row's cumulative sums may wrap around, as long as a window's sum does not.
    is_whole = planes.dtype == np.uint8 and window[0] * window[1] * 255**2 < 2**31 and not black.any()
    kinds, tall = _WHOLE if is_whole else _DOUBLE, _STRIP * window[0]
    arguments = frozen(planes), frozen(frames), window, moves, k, kinds, out.reshape(-1)
    tame = run_bands(_sauvola_rows, count * -(-height // tall), *arguments, cost=2 * tall * width)
    return out.view(bool) if all(tame) else NotImplemented
