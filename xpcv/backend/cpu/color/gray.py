"""Kernels for luminance and contrast."""

from typing import Any

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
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
