"""Sorting networks on tuples of vectors, written out at compile time. LLVM drops what no result needs."""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from xpcv.backend.cpu.common.blocks import REGISTER_BYTES
from xpcv.backend.cpu.common.simd import Vector, _address, _choose


def _merged(exchange: Any, a: list[Any], b: list[Any]) -> list[Any]:
    """Batcher's odd-even merge, for any lengths."""
    if not a or not b:
        return a + b
    if len(a) == len(b) == 1:
        return list(exchange(a[0], b[0]))
    (least, *evens), odds = _merged(exchange, a[::2], b[::2]), _merged(exchange, a[1::2], b[1::2])
    middle = [value for pair in zip(odds, evens, strict=False) for value in exchange(*pair)]
    return [least, *middle, *odds[len(evens) :], *evens[len(odds) :]]


def _sorted(exchange: Any, values: list[Any]) -> list[Any]:
    half = len(values) // 2
    return (
        _merged(exchange, _sorted(exchange, values[:half]), _sorted(exchange, values[half:]))
        if half
        else values
    )


def _exchanger(builder: Any, kind: Vector) -> Any:
    return lambda a, b: (_choose("<")(builder, kind, a, b), _choose(">")(builder, kind, a, b))


@intrinsic
def merge(typing: Any, a: Any, b: Any) -> Any:
    """Two ascending tuples as one, lane by lane."""
    result = types.UniTuple(a.dtype, len(a) + len(b))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        runs = (cgutils.unpack_tuple(builder, each) for each in args)
        return context.make_tuple(builder, result, _merged(_exchanger(builder, a.dtype), *runs))

    return result(a, b), emit


@intrinsic(prefer_literal=True)
def load_sorted(typing: Any, array: Any, index: Any, step: Any, count: Any) -> Any:
    """The ascending tuple of `count` (a constant) registers, which begin `step` elements apart."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = Vector(array.dtype, 8 * REGISTER_BYTES // array.dtype.bitwidth)
    result = types.UniTuple(kind, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values, at = [], args[1]
        for _ in result:
            address = _address(context, builder, array, args[0], at, kind.lanes)
            values.append(builder.load(address, align=1, typ=context.get_value_type(kind)))
            at = builder.add(at, args[2])
        return context.make_tuple(builder, result, _sorted(_exchanger(builder, kind), values))

    return result(array, types.intp, types.intp, count), emit
