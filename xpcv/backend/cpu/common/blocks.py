"""Blocks of lanes as wide as the processor likes, and what an array's type decides at compile time."""

from typing import Any

import numpy as np
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper
from xpcv.backend.cpu.common.rows import to_cache_line, with_slack
from xpcv.backend.cpu.common.simd import Vector, _shuffle

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER_BYTES = 64 if "+avx512bw" in _FEATURES else 32
# The lanes in four registers of float32, and in two for loops that keep many sums.
BLOCK, PAIR = REGISTER_BYTES, REGISTER_BYTES // 2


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
def block_lanes(typing: Any, array: Any) -> Any:
    """How many of an array's elements fill four registers, as a constant."""
    lanes = types.IntegerLiteral(32 * REGISTER_BYTES // array.dtype.bitwidth)
    return lanes(array), lambda context, *_: context.get_constant(types.intp, lanes.literal_value)


@intrinsic(prefer_literal=True)
def accumulate(typing: Any, vector: Any, before: Any, channels: Any) -> Any:
    """The cumulative sums of each of a constant number of channels, which go on from those `before`.

    Also returns what comes before the pixels after the last whole one. It waits for one addition only.
    """
    if not isinstance(channels, types.IntegerLiteral):
        return None
    lanes, step = vector.lanes, channels.literal_value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        add = builder.fadd if isinstance(vector.element, types.Float) else builder.add
        sums, zeros, gap = args[0], args[0].type(None), step
        while gap < lanes:
            sums, gap = (
                add(sums, _shuffle(builder, zeros, sums, range(lanes - gap, 2 * lanes - gap))),
                2 * gap,
            )
        last = _shuffle(builder, sums, zeros, [(lanes // step - 1) * step + i % step for i in range(lanes)])
        return context.make_tuple(builder, signature.return_type, [add(sums, args[1]), add(last, args[1])])

    return types.UniTuple(vector, 2)(vector, before, channels), emit


@intrinsic
def copy_items(typing: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """The C library's copy, which on long runs need not read what it overwrites."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        ends = []
        for kind, array, index in ((target, *args[:2]), (source, *args[2:4])):
            array = context.make_array(kind)(context, builder, array)
            if context.enable_boundscheck:
                last = builder.add(index, builder.sub(args[4], index.type(1)))
                cgutils.do_boundscheck(context, builder, last, array.nitems)
            ends.append(builder.gep(array.data, [index]))
        cgutils.raw_memcpy(builder, *ends, args[4], source.dtype.bitwidth // 8)

    signature = types.void(target, types.intp, source, types.intp, types.intp)
    return (signature, emit) if target.dtype == source.dtype else None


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
        # The second clamp is free, since the instructions that narrow integers saturate.
        whole = simd.convert(simd.rint(simd.minimum(simd.maximum(value, -1), 2**20)), np.int32)
        store_some(out, at, simd.convert(simd.minimum(simd.maximum(whole, 0), _white(out)), out.dtype), count)
    else:
        store_some(out, at, value, count)


@intrinsic
def item_bytes(typing: Any, array: Any) -> Any:
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, array.dtype.bitwidth // 8)


@helper
def fetch_lanes(array: NDArray, at: int, lanes: int) -> None:
    """Ask for what a later row needs, so that memory works while this one is computed."""
    for line in range((lanes * item_bytes(array) + 63) // 64):
        simd.prefetch(array, at + line * (64 // item_bytes(array)))


@helper
def fetch_block(array: NDArray, at: int) -> None:
    fetch_lanes(array, at, BLOCK)


@helper
def first_block(array: NDArray, span: int) -> int:
    """Where to count blocks from: in long rows, from just before the array's first cache line."""
    return -(-to_cache_line(array) % BLOCK) if span > 16 * BLOCK else 0


@helper
def block_start(first: int, span: int) -> int:
    """A row's first and last blocks overlap their neighbours."""
    return max(min(first, span - BLOCK), 0)


def rows_of_blocks(stack: NDArray) -> NDArray:
    """The flat stack, with slack only if its rows are shorter than a block."""
    return flat(with_slack(stack) if stack.shape[2] * stack.shape[3] < BLOCK else stack)
