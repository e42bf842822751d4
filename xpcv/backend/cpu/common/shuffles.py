"""Moving lanes within a vector."""

from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import types
from numba.extending import intrinsic

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import shuffle
from xpcv.backend.cpu.common.jit import helper
from xpcv.backend.cpu.common.simd import Vector

_NATIVE = numba.config.CPU_NAME is None and numba.config.CPU_FEATURES is None
# The most floats that one instruction shuffles. More would go through memory, a lane at a time.
WIDTH = 16 if _NATIVE and binding.get_host_cpu_features().get("avx512f") else 8


@helper
def pick(vector: Vector, order: Vector) -> Vector:
    return shuffle(vector, simd.convert(order, np.int32))


@intrinsic(prefer_literal=True)
def every_other_pixel(typing: Any, vector: Any, channels: Any, first: Any) -> Any:
    """Half of the lanes: those of pixels `first`, `first + 2` and so on. Both numbers are constants."""
    if not isinstance(channels, types.IntegerLiteral) or not isinstance(first, types.IntegerLiteral):
        return None
    order = [
        lane for lane in range(vector.lanes) if lane // channels.literal_value % 2 == first.literal_value
    ]
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), vector.lanes // 2), (2 * order)[: vector.lanes // 2])
    signature = Vector(vector.element, vector.lanes // 2)(vector, channels, first)
    return signature, lambda context, builder, _, args: builder.shuffle_vector(args[0], args[0], lanes)


@intrinsic(prefer_literal=True)
def straddle(typing: Any, first: Any, second: Any, start: Any) -> Any:
    """A vector's worth of the lanes of two, from a constant `start` in the first, which may be negative."""
    if not isinstance(start, types.IntegerLiteral):
        return None
    order = [start.literal_value % first.lanes + lane for lane in range(first.lanes)]
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), first.lanes), order)
    signature = first(first, second, start)
    return signature, lambda context, builder, _, args: builder.shuffle_vector(args[0], args[1], lanes)


@intrinsic(prefer_literal=True)
def exchange(typing: Any, first: Any, second: Any, size: Any) -> Any:
    """Both vectors, with the first's odd blocks of a constant `size` swapped for the second's even ones."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    lanes, step = first.lanes, size.literal_value
    low = [lane + (lanes - step) * bool(lane & step) for lane in range(lanes)]
    orders = [
        ir.Constant(ir.VectorType(ir.IntType(32), lanes), each) for each in (low, [i + step for i in low])
    ]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pair = [builder.shuffle_vector(args[0], args[1], order) for order in orders]
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(first, 2)(first, second, size), emit
