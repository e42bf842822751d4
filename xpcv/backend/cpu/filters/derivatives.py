"""Kernels for finite differences and for the length of a gradient."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.cpu.filters.separable import filter_into
from xpcv.backend.dtypes import PIXEL_TYPES, measurement_dtype
from xpcv.backend.threads import run_bands


def finite_difference(stack: NDArray, axis: int, margin: tuple[int, int], border: str) -> NDArray:
    if stack.dtype.type.__name__ not in PIXEL_TYPES:
        return NotImplemented
    order = 1 if axis == 1 else -1
    passes, places = ((-1 / sum(margin), 1 / sum(margin)), (1.0,)), ((-margin[0], margin[1]), (0,))
    out = np.empty(stack.shape, measurement_dtype(stack))
    return filter_into(out, stack, passes[::order], border, places[::order])


@kernel
def _lengths(x: NDArray, y: NDArray, out: NDArray, start: int, stop: int) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        a, b = np.float64(x[i]), np.float64(y[i])  # whose squares cannot overflow
        out[i] = np.inf if (abs(a) == np.inf) | (abs(b) == np.inf) else np.sqrt(a * a + b * b)


def vector_lengths(x: NDArray, y: NDArray) -> NDArray:
    if not (x.dtype == y.dtype == np.float32 and x.shape == y.shape):
        return NotImplemented
    out = np.empty(x.shape, np.float32)
    run_bands(_lengths, out.size, flat(x), flat(y), out.reshape(-1), cost=0.5)
    return out
