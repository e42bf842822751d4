"""Kernels for linear filters and the median."""

import functools
from typing import Any

import numpy as np

from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import frozen, kernel
from xpcv.backend.cpu.rows import (
    LANES,
    extend_line,
    fetch_ahead,
    filter_down,
    parity_of,
    round_up,
    rows_with_slack,
    store_part,
    to_cache_line,
    weigh,
    with_slack,
)
from xpcv.backend.threads import run_bands

_MOST_NETWORK_INPUTS = 2601


@kernel
def _separable_rows(
    source: Any,
    shape: Any,
    taps_y: Any,
    parity_y: int,
    taps_x: Any,
    parity_x: int,
    border: int,
    top: float,
    out: Any,
    start: int,
    stop: int,
) -> None:
    """Filter rows start..stop of the whole batch. Results are rounded into 0..`top` unless that is 0."""
    _, height, width, channels = shape
    span, margin = width * channels, len(taps_x) // 2
    line = np.zeros(round_up(span) + 2 * round_up(margin * channels), taps_x.dtype)
    at = to_cache_line(line) + round_up(margin * channels) - LANES
    down, across = np.empty(len(taps_y), np.int64), np.empty(len(taps_x), np.int64)
    for i in range(len(across)):
        across[i] = at + (i - margin) * channels
    for row in range(start, stop):
        filter_down(line, at, source, shape, (row // height, row % height), taps_y, parity_y, border, down)
        extend_line(line, at, width, channels, margin, border)
        for x in range(0, span, LANES):
            fetch_ahead(out, (row + 1) * span + x)
            value = weigh(line, across, x, taps_x, parity_x)
            if top:
                value = simd.rint(simd.minimum(simd.maximum(value, 0), top))
            store_part(out, row * span + x, value, span - x)


@functools.lru_cache(maxsize=256)
def prepared_taps(taps: tuple[float, ...], dtype: Any) -> tuple[np.ndarray, int]:
    return frozen(np.array(taps, dtype)), parity_of(taps)


def correlate_separable(stack: Any, taps_y: Any, taps_x: Any, border: str, dtype: Any) -> Any:
    count, height, width, channels = stack.shape
    out = np.empty(stack.shape, dtype)
    work = np.float64 if stack.itemsize == 8 or out.itemsize == 8 else np.float32
    top = 0.0 if out.dtype.kind == "f" else 2.0 ** (8 * out.itemsize) - 1
    taps = *prepared_taps(taps_y, work), *prepared_taps(taps_x, work)
    arguments = rows_with_slack(stack), stack.shape, *taps, INDEX_BORDERS.index(border), top, out.reshape(-1)
    run_bands(_separable_rows, count * height, *arguments, cost=width * channels * (1 + len(taps_y) / 16))
    return out


@kernel
def _correlate_rows(source: Any, shape: Any, weights: Any, out: Any, start: int, stop: int) -> None:
    """`source` has 2 LANES of slack at its end."""
    _, height, width, channels = shape
    rows, span = height - weights.shape[0] + 1, (width - weights.shape[1] + 1) * channels
    for row in range(start, stop):
        corner = (row // rows * height + row % rows) * width * channels
        for x in range(0, span, 2 * LANES):
            near = far = simd.splat(weights.dtype.type(0), LANES)
            for down in range(weights.shape[0]):
                for right in range(weights.shape[1]):
                    at = corner + (down * width + right) * channels + x
                    near += simd.load(source, at, LANES) * weights[down, right]
                    far += simd.load(source, at + LANES, LANES) * weights[down, right]
            store_part(out, row * span + x, near, span - x)
            store_part(out, row * span + x + LANES, far, span - x - LANES)


def _valid_output(stack: np.ndarray, window: tuple[int, ...]) -> np.ndarray:
    count, height, width, channels = stack.shape
    return np.empty((count, height - window[0] + 1, width - window[1] + 1, channels), stack.dtype)


def correlate_valid(stack: Any, weights: Any) -> Any:
    out = _valid_output(stack, weights.shape)
    arguments = with_slack(stack), stack.shape, frozen(weights), out.reshape(-1)
    run_bands(
        _correlate_rows, len(out) * out.shape[1], *arguments, cost=out[0, 0].size * (1 + weights.size / 16)
    )
    return out


@functools.lru_cache(maxsize=16)
def _median_network(size: int) -> np.ndarray:
    """The exchanges of Batcher's merge sort that the middle output depends on."""
    exchanges = []
    for merged in (2**level for level in range((size - 1).bit_length())):
        for gap in (merged >> level for level in range(merged.bit_length())):
            for block in range(gap % merged, size - gap, 2 * gap):
                pairs = ((i, i + gap) for i in range(block, min(block + gap, size - gap)))
                exchanges += [(a, b) for a, b in pairs if a // (2 * merged) == b // (2 * merged)]
    needed, kept = {size // 2}, []
    for exchange in reversed(exchanges):
        if not needed.isdisjoint(exchange):
            needed.update(exchange)
            kept.append(exchange)
    return frozen(np.array(kept[::-1], np.int32).reshape(-1, 2))


@kernel
def _median_rows(source: Any, shape: Any, window: Any, network: Any, out: Any, start: int, stop: int) -> None:
    _, height, width, channels = shape
    rows, span = height - window[0] + 1, (width - window[1] + 1) * channels
    size, wide = window[0] * window[1], 2 * LANES
    wires = np.empty((size + 1) * wide, source.dtype)
    base = to_cache_line(wires)
    for row in range(start, stop):
        corner = (row // rows * height + row % rows) * width * channels
        for x in range(0, span, wide):
            spoilt = simd.load(source, corner + x, 64)
            for down in range(window[0]):
                for right in range(window[1]):
                    value = simd.load(source, corner + (down * width + right) * channels + x, 64)
                    spoilt = simd.where(value != value, value, spoilt)
                    simd.store(wires, base + (down * window[1] + right) * wide, value)
            for i in range(len(network)):
                low, high = base + network[i, 0] * wide, base + network[i, 1] * wide
                a, b = simd.load(wires, low, 64), simd.load(wires, high, 64)
                simd.store(wires, low, simd.minimum(a, b))
                simd.store(wires, high, simd.maximum(a, b))
            middle = base + size // 2 * wide
            simd.store(wires, middle, simd.where(spoilt != spoilt, spoilt, simd.load(wires, middle, 64)))
            for half in (0, LANES):
                store_part(
                    out, row * span + x + half, simd.load(wires, middle + half, LANES), span - x - half
                )


def median_valid(stack: Any, window: tuple[int, int]) -> Any:
    if window[0] * window[1] > _MOST_NETWORK_INPUTS:
        return NotImplemented
    out, network = _valid_output(stack, window), _median_network(window[0] * window[1])
    arguments = with_slack(stack), stack.shape, window, network, out.reshape(-1)
    run_bands(
        _median_rows, len(out) * out.shape[1], *arguments, cost=out[0, 0].size * (1 + len(network) / 16)
    )
    return out
