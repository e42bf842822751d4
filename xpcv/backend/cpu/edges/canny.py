"""Kernels for Canny's detector, up to hysteresis, and for Sobel's."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import BLOCK, fetch_block, rows_of_blocks
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import LANES, store_part, to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.edges.thin import on_ridge
from xpcv.backend.threads import run_bands


@helper
def differentiate(
    buffer: NDArray, above: int, middle: int, below: int, gradient: int, pitch: int, span: int
) -> None:
    """Sobel's filter on three blurred rows, into rows of magnitude, x and y that start a pixel later."""
    for x in range(0, span, 16):
        up_left, up_right = simd.load(buffer, above + x, 16), simd.load(buffer, above + x + 2, 16)
        down_left, down_right = simd.load(buffer, below + x, 16), simd.load(buffer, below + x + 2, 16)
        across = simd.load(buffer, middle + x + 2, 16) - simd.load(buffer, middle + x, 16)
        down = simd.load(buffer, below + x + 1, 16) - simd.load(buffer, above + x + 1, 16)
        dx = across * 0.25 + ((up_right - up_left) + (down_right - down_left)) * 0.125
        dy = down * 0.25 + ((down_left - up_left) + (down_right - up_right)) * 0.125
        simd.store(buffer, gradient + x, simd.sqrt(dx * dx + dy * dy))
        simd.store(buffer, gradient + pitch + x, dx)
        simd.store(buffer, gradient + 2 * pitch + x, dy)


@helper
def _blur(values: NDArray, offsets: NDArray, x: int, taps: NDArray) -> Vector:
    """The block Σ taps[i] · values[offsets[i] + x], for an odd number of even taps."""
    half = len(taps) >> 1
    total = simd.convert(simd.load(values, offsets[np.uint64(half)] + x, BLOCK), np.float32)
    total *= taps[np.uint64(half)]
    for i in range(half):
        near = simd.convert(simd.load(values, offsets[i] + x, BLOCK), np.float32)
        far = simd.convert(simd.load(values, offsets[np.uint64(2 * half - i)] + x, BLOCK), np.float32)
        total += (near + far) * taps[i]
    return total


@kernel
def _threshold_rows(
    source: NDArray,
    shape: tuple[int, ...],
    taps: NDArray,
    rows: NDArray,
    columns: NDArray,
    low: NDArray,
    high: NDArray,
    tie: float,
    min_tilt: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Stream the mirrored image through two rings of three rows: blurred, and differentiated.

    `rows` and `columns` say where each of the mirrored image's comes from.
    """
    _, height, width = shape
    margin = len(taps) // 2 + 2
    pitch, side = width + 4 + 2 * BLOCK & -BLOCK, margin + 16 & -16
    buffer = np.zeros(13 * pitch + 2 * side + 16, np.float32)
    blurred = to_cache_line(buffer)
    gradients, line = blurred + 3 * pitch, blurred + 12 * pitch + side
    down, across = np.empty(len(taps), np.int64), np.empty(len(taps), np.int64)
    for image in range(start // height, (stop - 1) // height + 1):
        first, last = max(start - image * height, 0), min(stop - image * height, height)
        weak, strong = low[image], high[image]
        above, middle, below = 0, pitch, 2 * pitch
        for y in range(first, last + 4):
            above, middle, below = middle, below, above
            for i in range(len(taps)):
                down[i], across[i] = (image * height + rows[y + i]) * width, line + i - margin
            for x in range(0, width, BLOCK):
                at = max(min(x, width - BLOCK), 0)
                fetch_block(source, down[-1] + width + at)
                simd.store(buffer, line + at, _blur(source, down, at, taps))
            for i in range(2 * margin):
                at = i if i < margin else width + i
                buffer[line + at - margin] = buffer[line + columns[at]]
            for x in range(0, width + 4, BLOCK):
                simd.store(buffer, blurred + below + x, _blur(buffer, across, x, taps))
            newest = gradients + 3 * below
            differentiate(
                buffer, blurred + above, blurred + middle, blurred + below, newest, pitch, width + 2
            )
            if y < first + 4:
                continue
            target = (image * height + y - 4) * width
            for x in range(0, width, LANES):
                at = gradients + x + 1
                magnitude = simd.load(buffer, at + 3 * middle, LANES)
                edge = magnitude >= weak
                if simd.bits(edge):
                    dx = simd.load(buffer, at + 3 * middle + pitch, LANES)
                    dy = simd.load(buffer, at + 3 * middle + 2 * pitch, LANES)
                    edge &= on_ridge(
                        buffer, at + 3 * above, at + 3 * middle, at + 3 * below, dx, dy, tie, min_tilt
                    )
                candidates = simd.convert(edge, np.uint8) + simd.convert(
                    edge & (magnitude >= strong), np.uint8
                )
                store_part(out, target + x, candidates, width - x)


@functools.lru_cache(maxsize=16)
def _tables(height: int, width: int, taps: tuple[float, ...]) -> tuple[NDArray, ...]:
    mirrored = (np.pad(np.arange(side), len(taps) // 2 + 2, "reflect") for side in (height, width))
    return np.array(taps, np.float32), *mirrored


def as_thresholds(threshold: tuple[float, NDArray | None], count: int) -> NDArray:
    level, units = threshold
    return frozen(np.full(count, level, "f4") if units is None else level * units)


def candidate_edges(
    planes: NDArray,
    taps: tuple[float, ...],
    low: tuple[float, NDArray | None],
    high: tuple[float, NDArray | None],
    tie: float,
    min_tilt: float,
) -> NDArray:
    count, height, width = planes.shape
    out, levels = np.empty(planes.shape, np.uint8), (as_thresholds(low, count), as_thresholds(high, count))
    source, tables = rows_of_blocks(planes[..., None]), _tables(height, width, taps)
    arguments = source, planes.shape, *tables, *levels, tie, min_tilt
    run_bands(_threshold_rows, count * height, *arguments, out.reshape(-1), cost=3 * width)
    return out
