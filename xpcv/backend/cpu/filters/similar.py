"""The kernels for means over similar pixels. Rows end in a run that overlaps the one before."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import store_rounded
from xpcv.backend.cpu.common.channels import store_channels
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_LANES, _STRIP = 16, 16
_ROUNDER = 1.5 * 2**23


@helper
def _decay(power: Vector) -> Vector:
    """2 to the −`power`, or NaN for NaN. It stops above the subnormal numbers, which are slow."""
    power = simd.minimum(60.0, power)
    rounded = _ROUNDER - power  # its lowest bits hold the whole part
    f = (_ROUNDER - rounded) - power
    series = (((f * 0.00967077 + 0.05587551) * f + 0.24022117) * f + 0.69312726) * f + 1.0
    return simd.reinterpret(
        simd.reinterpret(series, np.int32) + (simd.reinterpret(rounded, np.int32) << 23), np.float32
    )


@kernel
def _bilateral_rows(
    source: NDArray,
    steps: NDArray,
    costs: NDArray,
    margin: int,
    gain: float,
    bias: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    (channels, height, width), target = out.shape, out.reshape(-1)
    plane, colored = len(source) // channels, channels == 3
    for y in range(start, stop):
        for run in range(0, width, _LANES):
            x = min(run, width - _LANES)
            at = (y + margin) * (width + 2 * margin) + x + margin
            red = green = blue = simd.load(source, at, _LANES)
            if colored:
                green, blue = simd.load(source, at + plane, _LANES), simd.load(source, at + 2 * plane, _LANES)
            reds = greens = blues = simd.splat(np.float32(0), _LANES)
            weights = reds + 1.0
            for k in range(len(steps)):
                a = b = c = simd.load(source, at + steps[k], _LANES) - red
                distance = a
                if colored:
                    b = simd.load(source, at + steps[k] + plane, _LANES) - green
                    c = simd.load(source, at + steps[k] + 2 * plane, _LANES) - blue
                    distance = abs(a) + abs(b) + abs(c)
                weight = _decay(distance * gain * distance + costs[k])
                reds, weights = reds + weight * a, weights + weight
                if colored:
                    greens, blues = greens + weight * b, blues + weight * c
            simd.store(target, y * width + x, red + reds / weights)
            if colored:
                simd.store(target, (height + y) * width + x, green + greens / weights)
                simd.store(target, (2 * height + y) * width + x, blue + blues / weights)


@kernel
def _non_local_rows(
    source: NDArray,
    steps: NDArray,
    costs: NDArray,
    margin: int,
    gain: float,
    bias: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """For 5×5 patches. A strip one run wide takes all the offsets in turn, so it stays in the cache."""
    (channels, height, width), target = out.shape, out.reshape(-1)
    plane, pitch, zero = len(source) // channels, width + 2 * margin, simd.splat(np.float32(0), _LANES)
    sums = np.empty(_STRIP * (channels + 1) * _LANES, np.float32)
    squares = np.empty((_STRIP + 4) * 2 * _LANES, np.float32)
    for top in range(start, stop, _STRIP):
        rows = min(_STRIP, stop - top)
        for run in range(0, width, _LANES):
            x = min(run, width - _LANES)
            corner = (top + margin) * pitch + x + margin
            sums[:] = 0
            for k in range(len(steps)):
                step = steps[k]
                for y in range(rows + 4):
                    first = last = zero
                    for channel in range(channels):
                        at = corner + (y - 2) * pitch + channel * plane
                        a = simd.load(source, at + step - 2, _LANES) - simd.load(source, at - 2, _LANES)
                        b = simd.load(source, at + step + 2, _LANES) - simd.load(source, at + 2, _LANES)
                        first, last = first + a * a, last + b * b
                    simd.store(squares, 2 * y * _LANES, first)
                    simd.store(squares, 2 * y * _LANES + 4, last)
                one = two = three = four = zero
                for y in range(-4, rows):
                    across = zero
                    for right in range(5):
                        across = across + simd.load(squares, 2 * (y + 4) * _LANES + right, _LANES)
                    distance = (one + two) + (three + four) + across
                    one, two, three, four = two, three, four, across
                    if y < 0:
                        continue
                    weight = _decay(simd.maximum(0.0, distance * gain - bias) + costs[k])
                    slot = y * (channels + 1) * _LANES
                    simd.store(sums, slot, simd.load(sums, slot, _LANES) + weight)
                    for channel in range(channels):
                        slot += _LANES
                        value = simd.load(source, corner + y * pitch + channel * plane + step, _LANES)
                        simd.store(sums, slot, simd.load(sums, slot, _LANES) + weight * value)
            for y in range(rows):
                slot = y * (channels + 1) * _LANES
                for channel in range(channels):
                    total = simd.load(source, corner + y * pitch + channel * plane, _LANES) + simd.load(
                        sums, slot + (channel + 1) * _LANES, _LANES
                    )
                    simd.store(
                        target,
                        (channel * height + top + y) * width + x,
                        total / (simd.load(sums, slot, _LANES) + 1.0),
                    )


def similar_means(
    padded: NDArray, offsets: tuple[tuple[int, int, float], ...], patch: int, gain: NDArray, bias: float
) -> NDArray:
    down, right, costs = np.array(offsets).T
    to_bits = 1 / math.log(2)
    margin, (channels, height, width) = int(np.abs([down, right]).max()) + patch, padded.shape
    if (
        padded.dtype != np.float32
        or width - 2 * margin < _LANES
        or not (patch == 2 or (patch == bias == 0 and channels in (1, 3)))
    ):
        return NotImplemented
    out = np.empty((channels, height - 2 * margin, width - 2 * margin), np.float32)
    steps, rows = flat(down * width + right, np.int64), _non_local_rows if patch else _bilateral_rows
    run_bands(
        rows,
        out.shape[1],
        flat(padded),
        steps,
        flat(costs * to_bits, np.float32),
        margin,
        float(gain[0]) * to_bits,
        bias * to_bits,
        out,
        cost=width * len(steps),
    )
    return out


@kernel
def _interleave_runs(planes: NDArray, out: NDArray, start: int, stop: int) -> None:
    size, pixels = len(planes) // 3, np.empty(3 * _LANES, np.float32)
    for run in range(start, stop):
        at = min(run * _LANES, size - _LANES)
        red, green = simd.load(planes, at, _LANES), simd.load(planes, size + at, _LANES)
        store_channels(pixels, 0, red, green, simd.load(planes, 2 * size + at, _LANES))
        for i in range(0, 3 * _LANES, _LANES):
            store_rounded(out, 3 * at + i, simd.load(pixels, i, _LANES), _LANES)


def join_planes(planes: NDArray, dtype: DType) -> NDArray:
    size = planes[0].size
    if len(planes) != 3 or size < _LANES or planes.dtype != np.float32 or dtype not in (np.uint8, np.float32):
        return NotImplemented
    out = np.empty((*planes.shape[1:], 3), dtype)
    run_bands(_interleave_runs, -(-size // _LANES), flat(planes), out.reshape(-1), cost=_LANES)
    return out
