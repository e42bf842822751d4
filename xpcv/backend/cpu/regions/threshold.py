"""Kernels for Otsu's and Sauvola's thresholds."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.color.histogram import count_levels
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import accumulate, store_some
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import MIRROR, border_index, copy_row, round_up
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.filters.pad import margin_moves, move_columns
from xpcv.backend.threads import run_bands

_MIN_PAIRED = 2**19  # pixels
_STRIP = 6  # windows tall
# Running sums in float64 of values up to so many whites leave no more than this trace.
_TAME, _TRACE = 100.0, 1e-10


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
        for i in range(bins):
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
def _scaled(lines: NDArray, at: int, black: float, white: float) -> Vector:
    return (simd.load(lines, at, 16) - black) * (1 / white)


@helper
def _slide_down(sums: NDArray, at: int, lines: NDArray, black: float, white: float) -> bool:
    """Add the first of three lines to the sums of values and of squares, and take away the second.

    Returns whether no value is missing or huge.
    """
    tame, pitch = simd.splat(np.float32(0), 16) == 0, len(lines) // 3
    for x in range(0, pitch, 16):
        value, squares = _scaled(lines, x, black, white), sums.shape[1] + at + x
        tame &= abs(value) < _TAME
        new, old = (
            simd.convert(value, np.float64),
            simd.convert(_scaled(lines, pitch + x, black, white), np.float64),
        )
        simd.store(sums, at + x, simd.load(sums, at + x, 16) + (new - old))
        simd.store(sums, squares, simd.load(sums, squares, 16) + (new - old) * (new + old))
    return simd.bits(~tame) == 0


@kernel
def _sauvola_rows(
    planes: NDArray,
    frames: NDArray,
    window: tuple[int, ...],
    moves: NDArray,
    k: float,
    out: NDArray,
    start: int,
    stop: int,
) -> bool:
    """Running sums down, and cumulative ones across, begun afresh for each strip of rows so that threads
    change nothing. `frames` has each image's black and white. Returns whether all pixels were tame."""
    (_, height, width), (rows, columns) = planes.shape, window
    source, margin, tall = planes.reshape(-1), round_up(columns), _STRIP * rows
    pitch, strips = round_up(width) + 2 * margin, (height - 1) // tall + 1
    length = -(-width // 16) * 16
    sums, totals, lines = np.zeros((2, pitch)), np.zeros((2, pitch)), np.empty(3 * length, np.float32)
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
            linear = squares = simd.splat(0.0, 8)
            for x in range(0, width + columns, 8):
                running, linear = accumulate(simd.load(sums, margin - columns // 2 + x, 8), linear, 1)
                simd.store(totals, 1 + x, running)
                running, squares = accumulate(
                    simd.load(sums, pitch + margin - columns // 2 + x, 8), squares, 1
                )
                simd.store(totals, pitch + 1 + x, running)
            at, share = (image * height + y) * width, 1 / (rows * columns)
            copy_row(lines, 2 * length, source, at, width)
            for x in range(0, width, 16):
                mean = (simd.load(totals, x + columns, 16) - simd.load(totals, x, 16)) * share
                square = (
                    simd.load(totals, pitch + x + columns, 16) - simd.load(totals, pitch + x, 16)
                ) * share
                deviation = simd.sqrt(simd.maximum(simd.convert(square - mean * mean, np.float32), 0))
                level = simd.convert(mean, np.float32) * ((deviation * 2 - 1) * k + 1)
                # Running sums leave a trace of rounding, which must not make black brighter than black.
                level = simd.where(abs(level) < _TRACE, 0, level)
                bright = _scaled(lines, 2 * length + x, black, white) > level
                store_some(out, at + x, simd.convert(bright, np.uint8), width - x)
    return True


def sauvola_mask(planes: NDArray, low: NDArray, high: NDArray, window: tuple[int, int], k: float) -> NDArray:
    (count, height, width), out, black = planes.shape, np.empty(planes.shape, np.uint8), np.minimum(low, 0)
    frames = np.array([black, np.where(high > black, high - black, 1)]).T
    moves = margin_moves(width, 1, (window[1] // 2,) * 2, "mirror")
    arguments, tall = (frozen(planes), frozen(frames), window, moves, k, out.reshape(-1)), _STRIP * window[0]
    tame = run_bands(_sauvola_rows, count * -(-height // tall), *arguments, cost=2 * tall * width)
    return out.view(bool) if all(tame) else NotImplemented
