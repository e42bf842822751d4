"""`min`, `max`, `np.empty`, `np.zeros` and `np.full` for kernels, written straight into their code.

Numba's own are small Python functions, and it compiles each to machine code for every set of types.
"""

import operator
import types as python_types
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.core.typing.npydecl import parse_dtype
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.cpython.builtins import do_minmax
from numba.extending import intrinsic, lower_builtin
from numba.np.arrayobj import populate_array

_Intrinsic = tuple[Signature, Callable[..., ir.Value]]


def _extreme(beats: Callable[..., object]) -> Callable[..., object]:
    def extreme(*values: object) -> object:
        raise TypeError("this exists only inside kernels")

    def items(kinds: Sequence[types.Type]) -> list[types.Type]:
        return list(kinds[0] if len(kinds) == 1 and isinstance(kinds[0], types.BaseTuple) else kinds)

    class Typing(AbstractTemplate):
        key = extreme

        def generic(self, args: Sequence[types.Type], keywords: object) -> Signature | None:
            numbers = all(isinstance(kind, types.Number | types.Boolean) for kind in items(args))
            return self.context.unify_types(*items(args))(*args) if numbers else None

    @lower_builtin(extreme, types.VarArg(types.Any))
    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        values = cgutils.unpack_tuple(builder, args[0]) if len(args) == 1 else args
        return do_minmax(context, builder, items(signature.args), values, beats)

    infer_global(extreme, types.Function(Typing))
    return extreme


def _array_type(shape: types.Type, dtype: types.Type, default: types.Type) -> types.Array:
    element = default if isinstance(dtype, types.NoneType | types.Omitted) else parse_dtype(dtype)
    return types.Array(element, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")


def _allocate(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, shape: ir.Value
) -> cgutils._StructProxy:
    kind, sides = signature.return_type, signature.args[0]
    if isinstance(sides, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, shape), sides, strict=True))
    else:
        given = [(shape, sides)]
    sizes, item = (
        [context.cast(builder, *each, types.intp) for each in given],
        context.get_data_type(kind.dtype),
    )
    steps = [context.get_constant(types.intp, context.get_abi_sizeof(item))]
    for size in reversed(sizes):
        steps.insert(0, builder.mul(steps[0], size))
    with builder.if_then(builder.icmp_signed("<", steps[0], steps[0].type(0)), likely=False):
        context.call_conv.return_user_exc(builder, ValueError, ("a kernel asked for a negative size",))
    memory = context.nrt.meminfo_alloc_aligned(builder, steps[0], 32)
    data = builder.bitcast(context.nrt.meminfo_data(builder, memory), item.as_pointer())
    array = context.make_array(kind)(context, builder)
    populate_array(array, data, sizes, steps[1:], steps[-1], memory)
    return array


@intrinsic
def _empty(typing: object, shape: types.Type, dtype: types.Type = types.none) -> _Intrinsic:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return _allocate(context, builder, signature, args[0])._getvalue()

    return _array_type(shape, dtype, types.float64)(shape, dtype), emit


@intrinsic
def _zeros(typing: object, shape: types.Type, dtype: types.Type = types.none) -> _Intrinsic:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        array = _allocate(context, builder, signature, args[0])
        cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)
        return array._getvalue()

    return _array_type(shape, dtype, types.float64)(shape, dtype), emit


@intrinsic
def _full(typing: object, shape: types.Type, value: types.Type, dtype: types.Type = types.none) -> _Intrinsic:
    kind = _array_type(shape, dtype, value)

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        array = _allocate(context, builder, signature, args[0])
        item = context.cast(builder, args[1], value, kind.dtype)
        with cgutils.for_range(builder, array.nitems) as loop:
            context.pack_value(builder, kind.dtype, item, builder.gep(array.data, [loop.index]))
        return array._getvalue()

    return kind(shape, value, dtype), emit


_numpy = python_types.ModuleType("numpy")
vars(_numpy).update(vars(np), empty=_empty, zeros=_zeros, full=_full)
_REPLACED = {"min": _extreme(operator.lt), "max": _extreme(operator.gt), "np": _numpy}


def with_quick_builtins(function: python_types.FunctionType) -> Callable[..., object]:
    """A copy of a function, for the compiler alone."""
    names = {**function.__globals__, **_REPLACED}
    code, closure = function.__code__, function.__closure__
    return python_types.FunctionType(code, names, function.__name__, function.__defaults__, closure)
