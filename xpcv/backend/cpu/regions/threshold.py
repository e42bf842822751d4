"""Kernels for Otsu's and Sauvola's thresholds."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.color.histogram import count_levels
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import copy_row, round_up
from xpcv.backend.cpu.filters.box import window_means
from xpcv.backend.threads import run_bands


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


def level_totals(
    planes: NDArray, low: NDArray, span: NDArray, per_span: float, bins: int, shift: int
) -> NDArray:
    per_step = per_span * 2**shift
    if planes.dtype.kind == "u" and planes[0].size >= 256**planes.itemsize:
        totals = np.zeros((len(planes), bins, 2), np.int64)
        for i in range(len(planes)):
            _total_levels(count_levels(planes[i], 1)[0], low[i], span[i], per_step, shift, totals[i])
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


@kernel
def _scale_pixels(source: NDArray, black: float, white: float, out: NDArray, start: int, stop: int) -> bool:
    """The values and their squares, or zeros where one is missing. Returns whether any is."""
    values, squares, missing = out[0], out[1], False
    for i in range(np.uint64(start), np.uint64(stop)):
        pixel = np.float32(source[i])
        value = (pixel - black) / white if abs(pixel) < np.inf else np.float32(0)
        values[i], squares[i] = value, value * value
        missing |= not abs(pixel) < np.inf
    return missing


@kernel
def _compare_pixels(values: NDArray, means: NDArray, k: float, out: NDArray, start: int, stop: int) -> None:
    linear, squares, one = means[0], means[1], np.float32(1)
    for i in range(np.uint64(start), np.uint64(stop)):
        deviation = np.sqrt(max(squares[i] - linear[i] * linear[i], np.float32(0)))
        out[i] = values[i] > linear[i] * (one + k * (deviation + deviation - one))


def sauvola_mask(planes: NDArray, low: NDArray, high: NDArray, window: tuple[int, int], k: float) -> NDArray:
    out, pixels = np.empty(planes.shape, bool), planes[0].size
    scaled = np.empty((2, pixels), np.float32)
    for plane, dark, bright, mask in zip(planes, low, high, out.reshape(-1, pixels), strict=True):
        black = min(dark, np.float32(0))
        white = bright - black if bright > black else np.float32(1)
        if any(run_bands(_scale_pixels, pixels, flat(plane), black, white, scaled, cost=0.5)):
            return NotImplemented
        means = window_means(scaled.reshape(2, *plane.shape, 1), window, "mirror", np.float32)
        if means is NotImplemented:
            return NotImplemented
        run_bands(_compare_pixels, pixels, scaled[0], means.reshape(2, -1), np.float32(k), mask, cost=0.5)
    return out
