"""Kernels that survey the last channel, weigh colours by it, and divide them again."""

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.threads import run_bands

_TYPES = (np.uint8, np.uint16, np.float32)
_LANES = 64
# As bits, the lanes that hold the last of two or four channels.
_LAST = {2: 0xAAAA_AAAA_AAAA_AAAA - 2**64, 4: 0x8888_8888_8888_8888 - 2**64}


@kernel
def _survey(
    values: NDArray, ends: NDArray, channels: int, last: int, span: int, out: NDArray, start: int, stop: int
) -> None:
    """`ends` are the type's least and greatest value. A row's tail is read as its last whole vector."""
    extremes = np.empty(2 * _LANES, values.dtype)
    for row in range(start, stop):
        low, high = simd.splat(ends[1], _LANES), simd.splat(ends[0], _LANES)
        for step in range(0, span, _LANES):
            v = simd.load(values, row * span + min(step, span - _LANES), _LANES)
            known = v - v == 0
            low, high = simd.where(known & (v < low), v, low), simd.where(known & (v > high), v, high)
        simd.store(extremes, 0, low)
        simd.store(extremes, _LANES, high)
        least, top, others, held, nonzero = ends[1], ends[0], ends[0], 0, 0
        for lane in range(channels - 1, _LANES, channels):
            least, top = min(least, extremes[lane]), max(top, extremes[_LANES + lane])
            extremes[_LANES + lane] = others
        for step in range(0, span, _LANES):
            at = min(step, span - _LANES)
            v = simd.load(values, row * span + at, _LANES)
            fresh = last << (step - at) & simd.bits(v - v == 0)
            held += simd.count_bits(fresh & simd.bits(v == top))
            nonzero += simd.count_bits(fresh & simd.bits(v != 0))
        out[row, 0], out[row, 1], out[row, 2], out[row, 3] = least, top, held, nonzero
        out[row, 4] = simd.greatest(simd.load(extremes, _LANES, _LANES))


def survey_rows(stack: NDArray) -> NDArray:
    count, height, width, channels = stack.shape
    if stack.dtype not in _TYPES or (span := width * channels) < _LANES:
        return NotImplemented
    ends = (-np.inf, np.inf) if stack.dtype == np.float32 else (0, 256**stack.itemsize - 1)
    arguments = flat(stack), np.array(ends, stack.dtype), channels, _LAST[channels], span
    run_bands(_survey, count * height, *arguments, out := np.empty((count * height, 5)), cost=span / 8)
    return out.reshape(count, height, 5)


@kernel
def _weigh(values: NDArray, is_color: NDArray, out: NDArray, start: int, stop: int) -> None:
    color = simd.load(is_color, 0, 4) > 0
    for at in range(4 * start, 4 * stop, 4):
        v = simd.convert(simd.load(values, at, 4), np.float32)
        alpha = simd.splat(v[3], 4)
        simd.store(out, at, simd.where(color, simd.where(alpha <= 0, 0, v * alpha), v))


_IS_COLOR = frozen(np.array([1, 1, 1, 0]), np.float32)


def weigh_colors(stack: NDArray, keep: bool) -> NDArray:
    if keep or stack.dtype not in _TYPES or stack.shape[3] != 4:
        return NotImplemented
    out = np.empty(stack.shape, np.float32)
    run_bands(_weigh, out.size // 4, flat(stack), _IS_COLOR, out.reshape(-1), cost=2)
    return out


@kernel
def _unweigh(
    values: NDArray, table: NDArray, gain: float, top: float, out: NDArray, start: int, stop: int
) -> None:
    """`table` has the colours' lanes, the blank, and nearly and fully opaque. `top` is the dtype's, or 0."""
    color, blank = simd.load(table, 0, 4) > 0, simd.load(table, 4, 4)
    for at in range(4 * start, 4 * stop, 4):
        v = simd.load(values, at, 4)
        alpha = simd.splat(v[3], 4)
        v = simd.where(
            alpha <= 0, blank, simd.where(color, v / alpha * gain, simd.where(v >= table[8], table[9], v))
        )
        simd.store(out, at, simd.rint(simd.minimum(simd.maximum(v, 0), top)) if top else v)


def unweigh_colors(
    weighted: NDArray,
    survey: NDArray,
    one_in: int,
    gain: float,
    blank: tuple[float, ...],
    nearly: float,
    dtype: DType,
) -> NDArray:
    if weighted.dtype != np.float32 or weighted.shape[3] != 4 or dtype not in _TYPES or not gain > 0:
        return NotImplemented
    out, top = np.empty(weighted.shape, dtype), 0 if dtype == np.float32 else np.iinfo(dtype).max
    for image, greatest, result in zip(weighted, survey[..., 1].max(axis=1), out, strict=True):
        opaque = gain * (greatest if greatest > 0 else 1)
        table = frozen(np.array([*_IS_COLOR, *blank, 0, nearly * opaque, opaque]), np.float32)
        arguments = flat(image), table, float(gain), float(top), result.reshape(-1)
        run_bands(_unweigh, result.size // 4, *arguments, cost=4)
    return out
