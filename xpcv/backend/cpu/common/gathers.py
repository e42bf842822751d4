"""Vectors whose lanes come from, or go to, scattered places."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from xpcv.backend.cpu.common.simd import Vector


@intrinsic(prefer_literal=True)
def gather(typing: Any, array: Any, base: Any, offsets: Any, at: Any, lanes: Any, dtype: Any) -> Any:
    """Lane i is the `dtype` whose first byte is that of `array[base + offsets[at + i]]`.

    A `dtype` wider than the array's reads neighbouring elements in one go. These are plain loads, since
    the gather instructions of many processors are slower.
    """
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = Vector(dtype.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, places = (context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2))
        element, index = context.get_value_type(kind.element), ir.IntType(64)
        origin, result = builder.gep(source.data, [args[1]]), ir.Constant(context.get_value_type(kind), None)
        for lane in range(kind.lanes):
            offset = builder.load(builder.gep(places.data, [builder.add(args[3], index(lane))]))
            offset = builder.sext(offset, index)
            if context.enable_boundscheck:
                for extra in (0, kind.element.bitwidth // array.dtype.bitwidth - 1):
                    position = builder.add(builder.add(args[1], offset), index(extra))
                    cgutils.do_boundscheck(context, builder, position, source.nitems)
            address = builder.bitcast(builder.gep(origin, [offset]), element.as_pointer())
            result = builder.insert_element(result, builder.load(address, align=1, typ=element), index(lane))
        return result

    return kind(array, types.intp, offsets, types.intp, lanes, dtype), emit


@intrinsic
def drop_every_fourth(typing: Any, vector: Any) -> Any:
    """Pixels of four channels as pixels of three."""
    order = [lane for lane in range(vector.lanes) if lane % 4 != 3]
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    signature = Vector(vector.element, len(order))(vector)
    return signature, lambda context, builder, _, args: builder.shuffle_vector(args[0], args[0], lanes)


@intrinsic(prefer_literal=True)
def slide(typing: Any, vector: Any, step: Any) -> Any:
    """Lane i is lane i + `step`, a constant, or 0 where there is none."""
    if not isinstance(step, types.IntegerLiteral):
        return None
    order = [min(lane + step.literal_value, vector.lanes) for lane in range(vector.lanes)]
    order = [lane if lane >= 0 else vector.lanes for lane in order]
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return vector(vector, step), lambda context, builder, _, args: builder.shuffle_vector(
        args[0], ir.Constant(args[0].type, None), lanes
    )


@intrinsic
def shuffle(typing: Any, vector: Any, order: Any) -> Any:
    """Lane i is `vector[order[i]]`, with the order wrapping around. The lanes are a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result, lanes = (
            args[0],
            builder.and_(args[1], ir.Constant(args[1].type, [vector.lanes - 1] * order.lanes)),
        )
        for lane in map(ir.IntType(32), range(vector.lanes)):
            value = builder.extract_element(args[0], builder.extract_element(lanes, lane))
            result = builder.insert_element(result, value, lane)
        return result

    return vector(vector, order), emit
