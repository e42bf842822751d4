"""Kernels for luminance and contrast."""

from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, helper, kernel
from xpcv.backend.cpu.rows import LANES, copy_row, round_up
from xpcv.backend.threads import run_bands


@helper
def _store_mix(out: Any, at: int, red: Any, green: Any, blue: Any, weights: Any, kind: Any) -> None:
    mixed = simd.convert(red, kind) * weights[0]
    mixed += simd.convert(green, kind) * weights[1]
    mixed += simd.convert(blue, kind) * weights[2]
    if out.itemsize <= 2:
        mixed = simd.rint(simd.minimum(simd.maximum(mixed, 0), 256**out.itemsize - 1))
    simd.store(out, at, mixed)


@kernel
def _mix_pixels(source: Any, channels: int, weights: Any, out: Any, start: int, stop: int) -> None:
    """The sums have the type of the array `weights`."""
    shares, kind, i = (weights[0], weights[1], weights[2]), weights.dtype, start
    while channels == 3 and i + 16 <= stop:
        pixels = simd.load(source, 3 * i, 48)
        red, green, blue = simd.strided(pixels, 0, 3), simd.strided(pixels, 1, 3), simd.strided(pixels, 2, 3)
        _store_mix(out, i, red, green, blue, shares, kind)
        i += 16
    while i < stop:
        # The same vector arithmetic as above, so that a pixel's value does not depend on where a band ends.
        at = channels * i
        _store_mix(
            out,
            i,
            simd.load(source, at, 1),
            simd.load(source, at + 1, 1),
            simd.load(source, at + 2, 1),
            shares,
            kind,
        )
        i += 1


def mix_channels(stack: Any, weights: tuple[float, float, float], dtype: Any) -> Any:
    out, shares = np.empty(stack.shape[:3], dtype), np.array(weights, np.promote_types(stack.dtype, "f4"))
    run_bands(_mix_pixels, out.size, flat(stack), stack.shape[3], shares, out.reshape(-1), cost=0.5)
    return out


@kernel
def _block_rows(source: Any, shape: Any, largest: float, out: Any, start: int, stop: int) -> None:
    """The statistics of each row of blocks, so that their total does not depend on the bands."""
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


def block_statistics(planes: Any, largest: float) -> Any:
    count, height, width = planes.shape
    rows = np.empty((6, count * max(1, height - 1)))
    run_bands(_block_rows, rows.shape[1], flat(planes), planes.shape, largest, rows, cost=width)
    rows = rows.reshape(6, count, -1)
    return np.concatenate([rows[:2].min(2), rows[2:4].max(2), rows[4:].sum(2)]).T
