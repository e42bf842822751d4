"""Prefetching for kernels that do little but read rows in order."""

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

_AHEAD = 512  # bytes


@intrinsic(prefer_literal=True)
def stream(typing: object, array: types.Array, index: types.Integer, lanes: types.IntegerLiteral) -> object:
    """Bring into the nearest cache a constant number of elements that lie a few lines beyond a flat index.

    Loads that straddle two lines are slow unless both are there. The index may be out of bounds.
    """
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]) -> None:
        first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        for line in range(0, lanes.literal_value * array.dtype.bitwidth // 8, 64):
            address = builder.gep(builder.bitcast(first, cgutils.voidptr_t), [ir.IntType(64)(_AHEAD + line)])
            operands = [address, *map(ir.IntType(32), (0, 3, 1))]
            kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), operands)

    return types.void(array, types.intp, lanes), emit
