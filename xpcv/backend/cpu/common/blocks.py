"""Blocks of lanes as wide as the processor likes, and what an array's type decides at compile time."""

from typing import Any

import numpy as np
from llvmlite import binding
from numba.core import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper
from xpcv.backend.cpu.common.rows import with_slack
from xpcv.backend.cpu.common.simd import Vector, _shuffle

# A loop over few taps spends less on itself with a block of this many lanes.
BLOCK = 64
REGISTER_BYTES = 64 if binding.get_host_cpu_features().get("avx512bw") else 32
# Two registers of float32, for loops that keep many sums.
PAIR = REGISTER_BYTES // 2


@intrinsic
def is_integer(typing: Any, array: Any) -> Any:
    """A constant, unlike a test of `itemsize`, so that the other branch is dropped."""
    answer = isinstance(array.dtype, types.Integer)
    return types.boolean(array), lambda context, *_: context.get_constant(types.boolean, answer)


@intrinsic
def _white(typing: Any, array: Any) -> Any:
    top = float(getattr(array.dtype, "maxval", 0))
    return types.float64(array), lambda context, *_: context.get_constant(types.float64, top)


@intrinsic
def interleave(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Three channels as pixels."""
    lanes = a.lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, second = (_shuffle(builder, args[i], args[j], range(2 * lanes)) for i, j in ((0, 1), (2, 2)))
        return _shuffle(builder, first, second, [i % 3 * lanes + i // 3 for i in range(3 * lanes)])

    return Vector(a.element, 3 * lanes)(a, b, c), emit


@intrinsic
def _lanes(typing: Any, vector: Any) -> Any:
    return types.intp(vector), lambda context, *_: context.get_constant(types.intp, vector.lanes)


@helper
def store_some(out: NDArray, at: int, vector: Vector, count: int) -> None:
    """Store a vector, or only its first `count` lanes."""
    if count >= _lanes(vector):
        simd.store(out, at, vector)
    else:
        for lane in range(count):
            out[at + lane] = vector[lane]


@helper
def store_rounded(out: NDArray, at: int, value: Vector, count: int) -> None:
    """`store_some` of floats, rounded and clamped if `out` has unsigned integers."""
    if is_integer(out):
        value = simd.rint(simd.minimum(simd.maximum(value, 0), _white(out)))
        store_some(out, at, simd.convert(value, np.int32), count)
    else:
        store_some(out, at, value, count)


@intrinsic
def item_bytes(typing: Any, array: Any) -> Any:
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, array.dtype.bitwidth // 8)


@helper
def fetch_block(array: NDArray, at: int) -> None:
    """Ask for a block that a later row needs, so that memory works while this one is computed."""
    for line in range(item_bytes(array)):
        simd.prefetch(array, at + line * (BLOCK // item_bytes(array)))


@helper
def block_start(first: int, span: int) -> int:
    """A row's last block overlaps the one before it."""
    return max(min(first, span - BLOCK), 0)


def rows_of_blocks(stack: NDArray) -> NDArray:
    """The flat stack, with slack only if its rows are shorter than a block."""
    return flat(with_slack(stack) if stack.shape[2] * stack.shape[3] < BLOCK else stack)
