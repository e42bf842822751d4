"""Kernels for Canny's detector, up to hysteresis, and for Sobel's."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    MIRROR,
    extend_line,
    filter_down,
    round_up,
    rows_with_slack,
    store_part,
    to_cache_line,
    weigh,
)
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


@kernel
def _threshold_rows(
    source: NDArray,
    shape: tuple[int, ...],
    taps: NDArray,
    low: NDArray,
    high: NDArray,
    tie: float,
    min_tilt: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Stream the mirrored image through two rings of three rows: blurred, and differentiated."""
    _, height, width, _ = shape
    pitch, margin = round_up(width + 4), len(taps) // 2 + 2
    buffer = np.zeros(13 * pitch + 2 * round_up(margin) + LANES, np.float32)
    blurred = to_cache_line(buffer)
    gradients, line = blurred + 3 * pitch, blurred + 12 * pitch + round_up(margin)
    down, across = np.empty(len(taps), np.int64), np.empty(len(taps), np.int64)
    for i in range(len(taps)):
        across[i] = line + i - margin
    for image in range(start // height, (stop - 1) // height + 1):
        first, last = max(start - image * height, 0), min(stop - image * height, height)
        weak, strong = low[image], high[image]
        for step in range(last - first + 4):
            above, middle, below = (step + 1) % 3 * pitch, (step + 2) % 3 * pitch, step % 3 * pitch
            filter_down(buffer, line, source, shape, (image, first + step - 2), taps, 1, MIRROR, down)
            extend_line(buffer, line, width, 1, margin, MIRROR)
            for x in range(0, width + 4, LANES):
                simd.store(buffer, blurred + below + x, weigh(buffer, across, x, taps, 1))
            differentiate(
                buffer,
                blurred + above,
                blurred + middle,
                blurred + below,
                gradients + 3 * below,
                pitch,
                width + 2,
            )
            if step < 4:
                continue
            target = (image * height + first + step - 4) * width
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
    out, stack = np.empty(planes.shape, np.uint8), planes[..., None]
    levels = as_thresholds(low, count), as_thresholds(high, count)
    arguments = (
        rows_with_slack(stack),
        stack.shape,
        frozen(np.array(taps, np.float32)),
        *levels,
        tie,
        min_tilt,
    )
    run_bands(_threshold_rows, count * height, *arguments, out.reshape(-1), cost=3 * width)
    return out
