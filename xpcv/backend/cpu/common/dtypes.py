"""The kernel that rounds floats into an image's type."""

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.threads import run_bands


@kernel
def _round_values(source: NDArray, top: float, out: NDArray, start: int, stop: int) -> None:
    whole = stop - (stop - start) % 32
    for at in range(start, whole, 32):
        simd.store(out, at, simd.rint(simd.minimum(simd.maximum(simd.load(source, at, 32), 0), top)))
    for at in range(whole, stop):
        simd.store(out, at, simd.rint(simd.minimum(simd.maximum(simd.load(source, at, 1), 0), top)))


def round_into(x: NDArray, dtype: DType) -> NDArray:
    if x.dtype != np.float32 or dtype not in (np.uint8, np.uint16):
        return NotImplemented
    out = np.empty(x.shape, dtype)
    run_bands(_round_values, out.size, flat(x), 256.0**out.itemsize - 1, out.ravel(), cost=0.25)
    return out
