"""Kernels for the contrast and noise of images."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import LANES, copy_row, round_up
from xpcv.backend.threads import run_bands


@kernel
def _block_rows(
    source: NDArray, shape: tuple[int, ...], largest: float, out: NDArray, start: int, stop: int
) -> None:
    _, height, width = shape
    down, right = min(1, height - 1), min(1, width - 1)
    rows, pitch = height - down, round_up(width)
    pair = np.full(2 * pitch, np.nan, np.float32)
    for row in range(start, stop):
        top = (row // rows * height + row % rows) * width
        for i in range(2):
            copy_row(pair, i * pitch, source, top + i * down * width, width)
        dark = least = simd.splat(np.float32(largest), LANES)
        bright = greatest = -dark
        roughness, blocks = simd.splat(np.float32(0), LANES), 0
        for x in range(0, width, LANES):
            a, b = simd.load(pair, x, LANES), simd.load(pair, x + right, LANES)
            c, d = simd.load(pair, pitch + x, LANES), simd.load(pair, pitch + x + right, LANES)
            top_low, top_high = simd.minimum(a, b), simd.maximum(a, b)
            bottom_low, bottom_high = simd.minimum(c, d), simd.maximum(c, d)
            low, high = simd.minimum(top_low, bottom_low), simd.maximum(top_high, bottom_high)
            gap = abs(simd.minimum(top_high, bottom_high) - simd.maximum(top_low, bottom_low))
            detail = abs((a - b) - (c - d))
            known = detail < np.inf
            dark = simd.where(known, simd.minimum(dark, high), dark)
            least = simd.where(known, simd.minimum(least, low), least)
            bright = simd.where(known, simd.maximum(bright, low), bright)
            greatest = simd.where(known, simd.maximum(greatest, high), greatest)
            roughness += simd.where(known, simd.minimum(gap, detail * 0.5), 0)
            blocks += simd.count_bits(simd.bits(known))
        out[0, row], out[1, row] = simd.least(dark), simd.least(least)
        out[2, row], out[3, row] = simd.greatest(bright), simd.greatest(greatest)
        out[4, row], out[5, row] = simd.total(roughness), blocks


def block_statistics(planes: NDArray, largest: float) -> NDArray:
    count, height, width = planes.shape
    rows = np.empty((6, count * max(1, height - 1)), np.float32)
    run_bands(_block_rows, rows.shape[1], flat(planes), planes.shape, largest, rows, cost=width)
    return rows.reshape(6, count, -1)


@helper
def _keep_greatest(best: NDArray, value: float) -> None:
    """Insert into a descending list, if the value belongs there."""
    at = len(best)
    while at and best[at - 1] < value:
        at -= 1
        best[min(at + 1, len(best) - 1)], best[at] = best[at], value


@kernel
def _summarize(rows: NDArray, clump_rows: int, options: NDArray, gains: NDArray, out: NDArray) -> None:
    clump_spans, min_signal, unit_roughness, noise_span = options[1], options[2], options[3], options[4]
    darkest, brightest = np.empty(clump_rows + 1, np.float32), np.empty(clump_rows + 1, np.float32)
    for image in range(rows.shape[1]):
        for i in range(clump_rows + 1):
            darkest[i] = brightest[i] = -np.inf
        minimum, maximum, roughness, blocks = np.inf, -np.inf, 0.0, 0.0
        for row in range(rows.shape[2]):
            _keep_greatest(darkest, -rows[0, image, row])
            _keep_greatest(brightest, rows[2, image, row])
            minimum, maximum = min(minimum, rows[1, image, row]), max(maximum, rows[3, image, row])
            roughness += rows[4, image, row]
            blocks += rows[5, image, row]
        if blocks == 0:
            minimum = maximum = 0.0
        noise = roughness / (max(blocks, 1.0) * unit_roughness)
        dark, rest_dark, bright, rest_bright = -darkest[0], -darkest[-1], brightest[0], brightest[-1]
        if rest_bright - rest_dark > min_signal * noise:
            margin = clump_spans * (rest_bright - rest_dark)
            dark = rest_dark if dark < rest_dark - margin else dark
            bright = rest_bright if bright > rest_bright + margin else bright
        low, high = dark if dark < bright else minimum, bright if dark < bright else maximum
        span = high - low
        threshold = max(gains[0] * span, gains[1] * min(noise, span / noise_span), gains[2] * abs(high))
        for field, value in enumerate((low, high, span, noise, minimum, maximum, threshold)):
            out[field, image] = value


def summarize_rows(rows: NDArray, options: tuple[float, ...], gains: tuple[float, ...]) -> NDArray:
    out = np.empty((7, rows.shape[1]), np.float32)
    _summarize(frozen(rows), options[0], np.array(options, float), np.array(gains, float), out)
    return out
