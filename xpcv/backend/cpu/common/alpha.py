"""Kernels that survey the last channel, weigh colours by it, and divide them again."""

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.threads import run_bands

_TYPES = (np.uint8, np.uint16, np.float32)
_LANES = 16  # four or eight whole pixels
_INF = np.float32(np.inf)


@helper
def _floats(values: NDArray, at: int) -> simd.Vector:
    return simd.convert(simd.load(values, at, _LANES), np.float32)


@kernel
def _survey(values: NDArray, is_last: NDArray, span: int, out: NDArray, start: int, stop: int) -> None:
    """A row's tail is read as its last whole vector, with the lanes that were seen already left out."""
    last, lane = simd.load(is_last, 0, _LANES) > 0, simd.load(is_last, _LANES, _LANES)
    for row in range(start, stop):
        low, high = simd.splat(_INF, _LANES), simd.splat(-_INF, _LANES)
        for step in range(0, span, _LANES):
            v = _floats(values, row * span + min(step, span - _LANES))
            known = abs(v) < _INF
            low, high = simd.where(known & (v < low), v, low), simd.where(known & (v > high), v, high)
        top = simd.greatest(simd.where(last, high, -_INF))
        held = nonzero = 0
        for step in range(0, span, _LANES):
            at = min(step, span - _LANES)
            v = _floats(values, row * span + at)
            fresh = last & (abs(v) < _INF) & (lane >= np.float32(step - at))
            held += simd.count_bits(simd.bits(fresh & (v == top)))
            nonzero += simd.count_bits(simd.bits(fresh & (v != 0)))
        out[row, 0], out[row, 1] = simd.least(simd.where(last, low, _INF)), top
        out[row, 2], out[row, 3], out[row, 4] = held, nonzero, simd.greatest(simd.where(last, -_INF, high))


def survey_rows(stack: NDArray) -> NDArray:
    count, height, width, channels = stack.shape
    if stack.dtype not in _TYPES or (span := width * channels) < _LANES:
        return NotImplemented
    lanes, out = np.arange(_LANES), np.empty((count * height, 5))
    table = frozen(np.concatenate([lanes % channels == channels - 1, lanes]), np.float32)
    run_bands(_survey, len(out), flat(stack), table, span, out, cost=span / 4)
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
    """`table` holds which lanes are colours, and the blank pixel. `top` is the result type's, or 0."""
    color, blank = simd.load(table, 0, 4) > 0, simd.load(table, 4, 4)
    for at in range(4 * start, 4 * stop, 4):
        v = simd.load(values, at, 4)
        alpha = simd.splat(v[3], 4)
        v = simd.where(alpha <= 0, blank, simd.where(color, v / alpha * gain, v))
        simd.store(out, at, simd.rint(simd.minimum(simd.maximum(v, 0), top)) if top else v)


def unweigh_colors(
    weighted: NDArray, survey: NDArray, one_in: int, gain: float, blank: tuple[float, ...], dtype: DType
) -> NDArray:
    if weighted.dtype != np.float32 or weighted.shape[3] != 4 or dtype not in _TYPES or not gain > 0:
        return NotImplemented
    out, top = np.empty(weighted.shape, dtype), 0 if dtype == np.float32 else np.iinfo(dtype).max
    table = frozen(np.array([*_IS_COLOR, *blank, 0]), np.float32)
    run_bands(
        _unweigh, out.size // 4, flat(weighted), table, float(gain), float(top), out.reshape(-1), cost=4
    )
    return out
