"""Kernels for the contrast and noise of images."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import BLOCK, block_start, fetch_block
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import LANES, copy_row, fetch_ahead, round_up
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_LANES = {1: np.arange(BLOCK, dtype=np.int16), 2: np.arange(BLOCK, dtype=np.int32)}
_STRETCH = 64 * BLOCK  # over which a lane's sum cannot overflow


@helper
def _sort_block(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[Vector, ...]:
    top_low, top_high = simd.minimum(a, b), simd.maximum(a, b)
    bottom_low, bottom_high = simd.minimum(c, d), simd.maximum(c, d)
    one, other = simd.minimum(top_high, bottom_high), simd.maximum(top_low, bottom_low)
    low, high = simd.minimum(top_low, bottom_low), simd.maximum(top_high, bottom_high)
    return low, simd.minimum(one, other), simd.maximum(one, other), high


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
            fetch_ahead(source, top + 2 * width + x)
            low, inner_low, inner_high, high = _sort_block(a, b, c, d)
            gap, detail = inner_high - inner_low, abs((a - b) - (c - d))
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


@kernel
def _whole_block_rows(
    source: NDArray, shape: tuple[int, ...], lanes: NDArray, out: NDArray, start: int, stop: int
) -> None:
    """`_block_rows` in unsigned integers. `lanes` counts from 0 in a signed type of twice their size."""
    (_, height, width), lane = shape, simd.load(lanes, 0, BLOCK)
    for row in range(start, stop):
        top = (row + row // (height - 1)) * width
        bright = greatest = simd.splat(source.dtype.type(0), BLOCK)
        dark = least = ~bright
        roughness = 0
        for begin in range(0, width - 1, _STRETCH):
            twice = lane - lane
            for first in range(begin, min(begin + _STRETCH, width - 1), BLOCK):
                at = top + block_start(first, width - 1)
                fetch_block(source, at + 2 * width)
                a, b = simd.load(source, at, BLOCK), simd.load(source, at + 1, BLOCK)
                c, d = simd.load(source, at + width, BLOCK), simd.load(source, at + width + 1, BLOCK)
                low, inner_low, inner_high, high = _sort_block(a, b, c, d)
                dark, least = simd.minimum(dark, high), simd.minimum(least, low)
                bright, greatest = simd.maximum(bright, low), simd.maximum(greatest, high)
                gap = simd.convert(inner_high - inner_low, lanes.dtype)
                detail = simd.convert(a, lanes.dtype) + simd.convert(d, lanes.dtype)
                detail -= simd.convert(b, lanes.dtype) + simd.convert(c, lanes.dtype)
                twice += simd.where(lane >= top + first - at, simd.minimum(gap + gap, abs(detail)), 0)
            roughness += simd.total(simd.convert(twice, np.int32))
        out[0, row], out[1, row] = simd.least(dark), simd.least(least)
        out[2, row], out[3, row] = simd.greatest(bright), simd.greatest(greatest)
        out[4, row], out[5, row] = roughness / 2, width - 1


def block_statistics(planes: NDArray, largest: float) -> NDArray:
    count, height, width = planes.shape
    rows = np.empty((6, count * max(1, height - 1)), np.float32)
    if planes.dtype.kind == "u" and height > 1 and width > BLOCK:
        arguments = flat(planes), planes.shape, _LANES[planes.itemsize], rows
        run_bands(_whole_block_rows, rows.shape[1], *arguments, cost=width / 8)
    else:
        run_bands(
            _block_rows, rows.shape[1], flat(planes, np.float32), planes.shape, largest, rows, cost=width
        )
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


_as_floats = functools.lru_cache(maxsize=64)(functools.partial(flat, dtype=np.float64))


def summarize_rows(rows: NDArray, options: tuple[float, ...], gains: tuple[float, ...]) -> NDArray:
    out = np.empty((7, rows.shape[1]), np.float32)
    _summarize(frozen(rows), options[0], _as_floats(options), _as_floats(gains), out)
    return out
