"""Between RGB pixels and a vector for each channel.

Without AVX-512, shuffles are quick only within 16 bytes, so pixels are taken in groups of that size.
"""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from xpcv.backend.cpu.common.blocks import REGISTER_BYTES
from xpcv.backend.cpu.common.simd import Vector, _address, _shuffle

_GROUP_BYTES = 64 if REGISTER_BYTES == 64 else 16


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return parts[0]


def _blend(builder: Any, three: list[Any], choices: list[int]) -> Any:
    """Each lane from the vector that it chooses."""
    result = three[0]
    for index in (1, 2):
        order = [lane + len(choices) * (choice == index) for lane, choice in enumerate(choices)]
        result = _shuffle(builder, result, three[index], order)
    return result


def _within_groups(builder: Any, vector: Any, order: list[int]) -> Any:
    starts = range(0, vector.type.count, len(order))
    return _shuffle(builder, vector, vector, [start + lane for start in starts for lane in order])


@intrinsic(prefer_literal=True)
def load_channels(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """A constant number of pixels, 16 or more, from a flat index. Bytes come as int32.

    It may read 16 elements beyond them.
    """
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    count, widen = lanes.literal_value, array.dtype == types.uint8
    kind = Vector(types.int32 if widen else array.dtype, count)
    group = min(count, 8 * _GROUP_BYTES // kind.element.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def from_each_group(first: int, size: int) -> Any:
            piece = context.get_value_type(Vector(array.dtype, size))
            starts = (builder.add(args[1], args[1].type(at)) for at in range(first, 3 * count, 3 * group))
            places = [_address(context, builder, array, args[0], start, size) for start in starts]
            return _join(builder, [builder.load(place, align=1, typ=piece) for place in places])

        def channel_of_bytes(pixels: Any, channel: int) -> Any:
            places = (4 * (i - i % group) + 3 * (i % group) + channel for i in range(count))
            order = [at for place in places for at in (place, *[4 * count] * 3)]
            return builder.bitcast(
                _shuffle(builder, pixels, pixels.type(None), order), ir.VectorType(ir.IntType(32), count)
            )

        def channel_of_thirds(thirds: list[Any], channel: int) -> Any:
            # A group's size has no factor 3, so a channel takes each lane from just one of its thirds.
            choices = [next(t for t in range(3) if (t * group + i) % 3 == channel) for i in range(group)]
            blended = _blend(builder, thirds, choices * (count // group))
            return _within_groups(builder, blended, [(3 * i + channel) % group for i in range(group)])

        if widen:
            pixels = from_each_group(0, 4 * group)
            channels = [channel_of_bytes(pixels, channel) for channel in range(3)]
        else:
            thirds = [from_each_group(third * group, group) for third in range(3)]
            channels = [channel_of_thirds(thirds, channel) for channel in range(3)]
        return context.make_tuple(builder, signature.return_type, channels)

    return types.UniTuple(kind, 3)(array, types.intp, lanes), emit


@intrinsic
def store_channels(typing: Any, array: Any, index: Any, a: Any, b: Any, c: Any) -> Any:
    """Write 16 or more pixels of float32 at a flat index."""
    count, group = a.lanes, _GROUP_BYTES // 4

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        homes = ([(3 * i + channel) % group for i in range(group)] for channel in range(3))
        moved = [
            _within_groups(builder, vector, [lanes.index(i) for i in range(group)])
            for vector, lanes in zip(args[2:], homes, strict=True)
        ]
        thirds = [
            _blend(builder, moved, [(t * group + i % group) % 3 for i in range(count)]) for t in range(3)
        ]
        for piece in range(3 * count // group):
            first, at = piece // 3 * group, builder.add(args[1], args[1].type(piece * group))
            value = _shuffle(builder, thirds[piece % 3], thirds[0], range(first, first + group))
            builder.store(value, _address(context, builder, array, args[0], at, group), align=1)

    return (
        (types.void(array, types.intp, a, b, c), emit) if array.dtype == a.element == types.float32 else None
    )
