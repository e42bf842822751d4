"""Vectors at small offsets along a row, by shuffles, which are cheaper than loads across cache lines."""

from llvmlite import ir
from numba.core import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from xpcv.backend.cpu.common.blocks import REGISTER_BYTES
from xpcv.backend.cpu.common.simd import Vector, _address, _shuffle


@intrinsic(prefer_literal=True)
def load_around(
    typing: object,
    array: types.Array,
    index: types.Integer,
    lanes: types.IntegerLiteral,
    step: types.IntegerLiteral,
    count: types.IntegerLiteral,
) -> object:
    """An odd `count` of vectors, `step` elements apart, with the middle one at a flat index.

    The numbers are constants. It reads a register's worth on either side, which the steps must stay within.
    """
    if not all(isinstance(each, types.IntegerLiteral) for each in (lanes, step, count)):
        return None
    size, margin, half = (
        lanes.literal_value,
        8 * REGISTER_BYTES // array.dtype.bitwidth,
        count.literal_value // 2,
    )
    result = types.UniTuple(Vector(array.dtype, size), count.literal_value)

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
    ) -> ir.Value:
        first, total = builder.sub(args[1], args[1].type(margin)), size + 2 * margin
        kind = context.get_value_type(Vector(array.dtype, total))
        wide = builder.load(_address(context, builder, array, args[0], first, total), align=1, typ=kind)
        starts = (margin + i * step.literal_value for i in range(-half, half + 1))
        return context.make_tuple(
            builder, result, [_shuffle(builder, wide, wide, range(at, at + size)) for at in starts]
        )

    return result(array, types.intp, lanes, step, count), emit
