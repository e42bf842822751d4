"""The kernel for luminance."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import store_rounded
from xpcv.backend.cpu.common.channels import load_channels
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_LANES = 32


@helper
def _store_mix(
    out: NDArray,
    at: int,
    rgb: tuple[Vector, ...],
    weights: tuple[float, ...],
    kinds: tuple[DType, DType],
    scale: float,
) -> None:
    total = simd.convert(rgb[0], kinds[0]) * weights[0]
    total += simd.convert(rgb[1], kinds[0]) * weights[1]
    total += simd.convert(rgb[2], kinds[0]) * weights[2]
    store_rounded(out, at, simd.convert(total, kinds[1]) * scale, _LANES)


@kernel
def _mix_pixels(
    source: NDArray, channels: int, weights: NDArray, scale: NDArray, out: NDArray, start: int, stop: int
) -> None:
    """The sums have the type of `weights`, and are scaled in that of `scale`."""
    each, kinds, factor = (weights[0], weights[1], weights[2]), (weights.dtype, scale.dtype), scale[0]
    i, last = start, min(stop, (len(source) - 16) // 3) - _LANES if channels == 3 else -1
    while i <= last:
        _store_mix(out, i, load_channels(source, 3 * i, _LANES), each, kinds, factor)
        i += _LANES
    while i < stop:
        # The same vector arithmetic as above, so that a pixel's value does not depend on where a band ends.
        at = channels * i
        pixel = simd.load(source, at, 1), simd.load(source, at + 1, 1), simd.load(source, at + 2, 1)
        _store_mix(out, i, pixel, each, kinds, factor)
        i += 1


@functools.lru_cache(maxsize=32)
def _factors(
    weights: tuple[float, ...], sum_dtype: str, scale: float, given: np.dtype
) -> tuple[NDArray, ...]:
    return np.array(weights, sum_dtype), np.array([scale], np.promote_types(given, "f4"))


def mix_channels(
    stack: NDArray, weights: tuple[float, ...], sum_dtype: str, scale: float, dtype: DType
) -> NDArray:
    out = np.empty(stack.shape[:3], dtype)
    factors = _factors(weights, sum_dtype, scale, stack.dtype)
    run_bands(_mix_pixels, out.size, flat(stack), stack.shape[3], *factors, out.reshape(-1), cost=0.25)
    return out
