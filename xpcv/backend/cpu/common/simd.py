"""Explicit vectors for Numba kernels, in LLVM's target-independent form.

`load(array, index, lanes)` reads `lanes` (a constant) elements of a contiguous array at a flat index.
Vectors have the arithmetic, bitwise and comparison operators, `abs`, and `v[lane]`; a scalar operand takes
the vector's type, so bytes stay bytes. LLVM splits a vector that is wider than the machine's.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model


class Vector(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector({element}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), kind.lanes)
        )


def _pick(kind: Vector, floating: Any, signed: Any, unsigned: Any) -> Any:
    if isinstance(kind.element, types.Float):
        return floating
    return signed if getattr(kind.element, "signed", False) else unsigned


def _shuffle(builder: Any, a: Any, b: Any, order: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order)))


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(kind), ir.Undefined)
    first = builder.insert_element(
        empty, context.cast(builder, value, given, kind.element), ir.IntType(32)(0)
    )
    return _shuffle(builder, first, empty, [0] * kind.lanes)


def _call(builder: Any, name: str, args: list[Any], returns: Any = None) -> Any:
    vector = args[-1].type if isinstance(args[-1].type, ir.VectorType) else args[0].type
    signature = ir.FunctionType(returns or vector, [arg.type for arg in args])
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), args)


def _common(kinds: Any) -> Vector | None:
    vectors = {kind for kind in kinds if isinstance(kind, Vector)}
    scalars_fit = all(isinstance(kind, Vector | types.Number | types.Boolean) for kind in kinds)
    return vectors.pop() if len(vectors) == 1 and scalars_fit else None


def _lanewise(function: Any, emit: Callable[..., Any], *, arity: int = 2, compares: bool = False) -> Any:
    """Define `function` on vectors. `emit(builder, kind, *operands)` writes its code."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            if len(args) != arity or (kind := _common(args)) is None:
                return None
            return (Vector(types.boolean, kind.lanes) if compares else kind)(*args)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = next(given for given in signature.args if isinstance(given, Vector))
        operands = (_spread(context, builder, *each, kind) for each in zip(args, signature.args, strict=True))
        return emit(builder, kind, *operands)

    infer_global(function, types.Function(Typing))
    for kinds in (
        [(Vector,)] if arity == 1 else [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    ):
        lower_builtin(function, *kinds)(lower)
    return function


def _instruction(*names: str | None) -> Callable[..., Any]:
    return lambda builder, kind, *operands: getattr(builder, _pick(kind, *names))(*operands)


def _comparison(symbol: str) -> Callable[..., Any]:
    floating = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
    emit = _instruction(floating, "icmp_signed", "icmp_unsigned")
    return lambda builder, kind, a, b: emit(builder, kind, symbol, a, b)


def _choose(symbol: str) -> Callable[..., Any]:
    return lambda builder, kind, a, b: builder.select(_comparison(symbol)(builder, kind, a, b), a, b)


def _absolute(builder: Any, kind: Vector, a: Any) -> Any:
    floating = isinstance(kind.element, types.Float)
    return _call(builder, "fabs", [a]) if floating else _call(builder, "abs", [a, ir.IntType(1)(0)])


def _named(name: str) -> Any:
    def compiled_only(*args: Any) -> Any:
        raise TypeError(f"simd.{name} exists only inside kernels")

    compiled_only.__name__ = compiled_only.__qualname__ = name
    return compiled_only


for _name, _instructions in {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", None, None),
    "and": (None, "and_", "and_"),
    "or": (None, "or_", "or_"),
    "xor": (None, "xor", "xor"),
    "lshift": (None, "shl", "shl"),
    "rshift": (None, "ashr", "lshr"),
}.items():
    for _prefix in ("", "i"):
        _lanewise(getattr(operator, f"__{_prefix}{_name}__"), _instruction(*_instructions))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _lanewise(getattr(operator, _name), _comparison(_symbol), compares=True)
_lanewise(operator.neg, _instruction("fneg", "neg", "neg"), arity=1)
_lanewise(operator.invert, _instruction(None, "not_", "not_"), arity=1)
_lanewise(abs, _absolute, arity=1)

# Where either operand is NaN, these two give the second.
minimum = _lanewise(_named("minimum"), _choose("<"))
maximum = _lanewise(_named("maximum"), _choose(">"))
sqrt = _lanewise(_named("sqrt"), lambda builder, kind, a: _call(builder, "sqrt", [a]), arity=1)
floor = _lanewise(_named("floor"), lambda builder, kind, a: _call(builder, "floor", [a]), arity=1)
rint = _lanewise(_named("rint"), lambda builder, kind, a: _call(builder, "rint", [a]), arity=1)
popcount = _lanewise(_named("popcount"), lambda builder, kind, a: _call(builder, "ctpop", [a]), arity=1)


@infer_global(operator.getitem)
class _LaneTyping(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        return args[0].element(args[0], types.intp) if isinstance(args[0], Vector) else None


@lower_builtin(operator.getitem, Vector, types.Integer)
def _lane(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_element(*args)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, lanes: int) -> Any:
    model = context.data_model_manager[array_type]
    if context.enable_boundscheck:
        for position in (index, builder.add(index, index.type(lanes - 1))):
            cgutils.do_boundscheck(context, builder, position, model.get(builder, array, "nitems"))
    vector = context.get_value_type(Vector(array_type.dtype, lanes))
    return builder.bitcast(builder.gep(model.get(builder, array, "data"), [index]), vector.as_pointer())


def _is_plain(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and isinstance(array.dtype, types.Number)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    if not _is_plain(array) or not isinstance(lanes, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], lanes.literal_value)
        return builder.load(address, align=1, typ=context.get_value_type(signature.return_type))

    return Vector(array.dtype, lanes.literal_value)(array, types.intp, lanes), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line at a flat index, which may be out of bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        operands = [builder.bitcast(address, cgutils.voidptr_t), *map(ir.IntType(32), (0, 2, 1))]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), operands)

    return types.void(array, types.intp), emit


def _convert(context: Any, builder: Any, value: Any, source: Vector, element: Any) -> Any:
    target = Vector(element, source.lanes)
    wanted = context.get_value_type(target)
    if wanted == value.type:
        return value
    widens = getattr(source.element, "bitwidth", 1) < element.bitwidth
    if isinstance(element, types.Float):
        name = _pick(source, "fpext" if widens else "fptrunc", "sitofp", "uitofp")
    elif isinstance(source.element, types.Float):
        name = _pick(target, None, "fptosi", "fptoui")
    else:
        name = _pick(source, None, "sext", "zext") if widens else "trunc"
    return getattr(builder, name)(value, wanted)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at a flat index, converted to the array's type as by `convert`."""
    if not _is_plain(array) or not array.mutable:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(context, builder, args[2], vector, array.dtype)
        builder.store(value, _address(context, builder, array, args[0], args[1], vector.lanes), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane as C would. Floats must fit an integer target."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _convert(context, builder, args[0], vector, dtype.dtype)

    return Vector(dtype.dtype, vector.lanes)(vector, dtype), emit


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    kind = Vector(dtype.dtype, vector.lanes * vector.element.bitwidth // dtype.dtype.bitwidth)
    return kind(vector, dtype), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(kind)
    )


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value`, in its own type, in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = Vector(types.unliteral(value), lanes.literal_value)
    return kind(value, lanes), lambda context, builder, _, args: _spread(
        context, builder, args[0], value, kind
    )


@intrinsic(prefer_literal=True)
def strided(typing: Any, vector: Any, first: Any, step: Any) -> Any:
    """Lanes `first`, `first + step` and so on, both constants: one channel of interleaved pixels."""
    if not isinstance(first, types.IntegerLiteral) or not isinstance(step, types.IntegerLiteral):
        return None
    order = range(first.literal_value, vector.lanes, step.literal_value)
    signature = Vector(vector.element, len(order))(vector, first, step)
    return signature, lambda context, builder, _, args: _shuffle(builder, args[0], args[0], order)


@intrinsic
def where(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """Select lane by lane. One of `a` and `b` may be a scalar."""
    if (kind := _common((a, b))) is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen, other = (
            _spread(context, builder, args[1], a, kind),
            _spread(context, builder, args[2], b, kind),
        )
        return builder.select(args[0], chosen, other)

    return kind(condition, a, b), emit


@intrinsic
def bits(typing: Any, condition: Any) -> Any:
    """The result of a comparison of at most 64 lanes as an int64, lane 0 lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(condition.lanes)), ir.IntType(64))

    return types.int64(condition), emit


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of an int64; `word &= word - 1` clears it."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


def _reduction(combine: Callable[..., Any]) -> Any:
    """Fold the halves of a vector, of a power of two lanes, in a fixed order."""

    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value, lanes = args[0], vector.lanes
            while lanes > 1:
                lanes //= 2
                halves = (_shuffle(builder, value, value, range(at, at + lanes)) for at in (0, lanes))
                value = combine(builder, vector, *halves)
            return builder.extract_element(value, ir.IntType(32)(0))

        return None if vector.lanes & (vector.lanes - 1) else (vector.element(vector), emit)

    return reduce


total = _reduction(_instruction("fadd", "add", "add"))
least = _reduction(_choose("<"))
greatest = _reduction(_choose(">"))
