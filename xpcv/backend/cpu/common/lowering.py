"""From Numba's typed code to LLVM's, with the commonest statements in a fraction of the instructions.

Numba keeps every variable and structure in memory, and leaves LLVM to undo that. Writing and reading those
instructions is much of a compilation, and the optimised code is as good without them.
"""

import collections
import operator
from collections.abc import Callable, Sequence

from llvmlite.ir import Block, Value
from numba.core import cgutils, ir, lowering, types
from numba.core.typing import Signature
from numba.np.arrayobj import populate_array

_DIVISIONS = operator.floordiv, operator.mod


def _is_power(value: object) -> bool:
    """Of two."""
    return isinstance(value, int) and value > 0 and value.bit_count() == 1


def _is_element(array: types.Type, index: types.Type) -> bool:
    """Whether the index picks one number."""
    parts = index if isinstance(index, types.BaseTuple) else [index]
    plain = isinstance(array, types.Array) and isinstance(array.dtype, types.Number) and array.layout == "C"
    whole = all(isinstance(part, types.Integer) for part in parts)
    return plain and array.aligned and whole and len(parts) == array.ndim > 0


class QuickLower(lowering.Lower):
    def init(self) -> None:
        self._operators: dict[tuple[object, ...], Callable[..., Value]] = {}
        self._counted: set[str] = set()  # the variables that own a reference
        self._singly_assigned_vars: set[str] = set()
        self._blk_local_varmap: dict[str, Value] = {}

    def _is_argument(self, name: str, source: object) -> bool:
        return isinstance(source, ir.Arg) and self.typeof(f"arg.{source.name}") == self.typeof(name)

    def lower_function_body(self) -> Block:
        """Only variables that own a reference are deleted, and those that are set once need no memory."""
        sources, readers = collections.defaultdict(list), collections.defaultdict(list)
        lifetime, models = self.func_ir.variable_lifetime, self.context.data_model_manager
        for label, block in self.blocks.items():
            for statement in block.find_insts(ir.Assign):
                sources[statement.target.name].append((label, statement.value))
            for name in lifetime.usedefs.usemap[label]:
                readers[name].append(label)
        kinds = set(map(self.typeof, sources)) if self.context.enable_nrt else set()
        owning, dominators = {x for x in kinds if models[x].contains_nrt_meminfo()}, lifetime.cfg.dominators()
        for name, ((first, source), *others) in sources.items():
            # The caller holds on to an argument.
            if self.typeof(name) in owning and (others or not self._is_argument(name, source)):
                self._counted.add(name)
            elif not others and all(first < label and first in dominators[label] for label in readers[name]):
                self._singly_assigned_vars.add(name)
        for block in self.blocks.values():
            block.body = [x for x in block.body if not isinstance(x, ir.Del) or x.value in self._counted]
        return super().lower_function_body()

    def lower_block(self, block: ir.Block) -> None:
        self.pre_block(block)
        for statement in block.body:
            self.loc = statement.loc
            if isinstance(statement, ir.Assign) and statement.target.name not in self._counted:
                name, source = statement.target.name, statement.value
                if self._is_argument(name, source):
                    value = self.fnargs[source.index]
                else:
                    value = self.lower_assign(self.typeof(name), statement)
                if name in self._singly_assigned_vars:
                    self._blk_local_varmap[name] = value
                else:
                    self.builder.store(value, self.getvar(name))
            else:
                self.lower_inst(statement)
        self.post_block(block)

    def incref(self, kind: types.Type, value: Value) -> None:
        if not isinstance(kind, types.Number | types.Boolean):
            super().incref(kind, value)

    def lower_binop(self, result: types.Type, expression: ir.Expr, function: object) -> Value:
        """Numba looks for an operator's code five times at each use."""
        signature, typing = self.fndesc.calltypes[expression], self.context.typing_context
        constant = getattr(self.typeof(expression.rhs.name), "literal_value", 0)
        if function is operator.pow and constant == 2 and result == signature.return_type == types.float64:
            base = self._cast_var(expression.lhs, result)
            return self.builder.fmul(base, base)
        if function is operator.pow:
            return super().lower_binop(result, expression, function)
        if function in _DIVISIONS and result == signature.return_type == types.int64 and _is_power(constant):
            value = self._cast_var(expression.lhs, result)
            if function is operator.mod:
                return self.builder.and_(value, value.type(constant - 1))
            return self.builder.ashr(value, value.type(constant.bit_length() - 1))
        if (key := (function, *signature.args)) not in self._operators:
            kind = typing.resolve_value_type(function)
            exact = typing.resolve_function_type(kind, signature.args, {})
            self._operators[key] = self.context.get_function(kind, exact)
        operands = map(self._cast_var, (expression.lhs, expression.rhs), signature.args)
        value = self._operators[key](self.builder, tuple(operands))
        return self.context.cast(self.builder, value, signature.return_type, result)

    def _field(self, variable: ir.Var, name: str) -> Value:
        model = self.context.data_model_manager[self.typeof(variable.name)]
        return model.get(self.builder, self.loadvar(variable.name), name)

    def _element(self, array: ir.Var, index: ir.Var, kind: types.Type) -> Value:
        builder, value = self.builder, self._cast_var(index, kind)
        several = isinstance(kind, types.BaseTuple)
        parts = zip(cgutils.unpack_tuple(builder, value), kind, strict=True) if several else [(value, kind)]
        shape, offset = self._field(array, "shape"), None
        for axis, (given, part) in enumerate(parts):
            size = builder.extract_value(shape, axis)
            at = self.context.cast(builder, given, part, types.intp if part.signed else types.uintp)
            if part.signed:
                at = builder.select(builder.icmp_signed("<", at, at.type(0)), builder.add(at, size), at)
            if self.context.enable_boundscheck:
                cgutils.do_boundscheck(self.context, builder, at, size, axis)
            offset = at if offset is None else builder.add(builder.mul(offset, size), at)
        return builder.gep(self._field(array, "data"), [offset])

    def lower_getitem(
        self, result: types.Type, expression: ir.Expr, array: ir.Var, index: ir.Var, signature: Signature
    ) -> Value:
        if not _is_element(self.typeof(array.name), signature.args[1]):
            return super().lower_getitem(result, expression, array, index, signature)
        value = self.builder.load(self._element(array, index, signature.args[1]))
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_setitem(self, array: ir.Var, index: ir.Var, value: ir.Var, signature: Signature) -> object:
        kind = self.typeof(array.name)
        if not (_is_element(kind, signature.args[1]) and isinstance(signature.args[2], types.Number)):
            return super().lower_setitem(array, index, value, signature)
        item = self.context.cast(
            self.builder, self._cast_var(value, signature.args[2]), signature.args[2], kind.dtype
        )
        return self.builder.store(item, self._element(array, index, signature.args[1]))

    def _structure(self, kind: types.Type, fields: Sequence[Value]) -> Value:
        return cgutils.make_anonymous_struct(self.builder, fields, self.context.get_value_type(kind))

    def _start_range(self, steps: ir.Var) -> list[Value]:
        """The fields of Numba's iterator, which counts down how many are left."""
        builder, (start, stop, step) = (
            self.builder,
            (self._field(steps, x) for x in ("start", "stop", "step")),
        )
        span, zero, made = builder.sub(stop, start), start.type(0), self.func_ir.get_definition(steps)
        count, empty = span, builder.icmp_signed("<=", span, zero)
        if len(made.args) == 3:
            with cgutils.if_unlikely(builder, builder.icmp_signed("==", step, zero)):
                self.return_exception(ValueError, ("range() arg 3 must not be zero",))
            rising = builder.icmp_signed(">", span, zero)
            empty, rest = builder.xor(rising, builder.icmp_signed(">", step, zero)), builder.srem(span, step)
            uneven = builder.icmp_signed(">", builder.select(rising, rest, builder.neg(rest)), zero)
            count = builder.add(builder.sdiv(span, step), builder.zext(uneven, span.type))
        place, left = cgutils.alloca_once(builder, span.type), cgutils.alloca_once(builder, span.type)
        builder.store(start, place)
        builder.store(builder.select(empty, zero, count), left)
        return [place, stop, step, left]

    def _advance_range(self, steps: ir.Var) -> list[Value]:
        builder, (place, step, left) = (
            self.builder,
            (self._field(steps, x) for x in ("iter", "step", "count")),
        )
        value, count = builder.load(place), builder.load(left)
        builder.store(builder.sub(count, count.type(1), flags=["nsw"]), left)
        builder.store(builder.add(value, step), place)
        return [value, builder.icmp_signed(">", count, count.type(0))]

    def lower_expr(self, result: types.Type, expression: ir.Expr) -> Value:
        if expression.op in ("getiter", "iternext", "pair_first", "pair_second"):
            given = expression.value
            kind = self.typeof(given.name)
            if expression.op == "getiter" and kind == types.range_state64_type and self._is_range_call(given):
                return self._structure(result, self._start_range(given))
            if expression.op == "iternext" and kind == types.range_iter64_type:
                return self._structure(result, self._advance_range(given))
            if isinstance(kind, types.Pair) and kind.first_type == types.int64:
                part = expression.op.removeprefix("pair_")
                return self.context.cast(
                    self.builder, self._field(given, part), getattr(kind, f"{part}_type"), result
                )
        return super().lower_expr(result, expression)

    def lower_call(self, result: types.Type, expression: ir.Expr) -> Value:
        """For `reshape(-1)`, Numba would compile a function that finds the missing length."""
        method, kinds = self.typeof(expression.func.name), [self.typeof(x.name) for x in expression.args]
        flattens = getattr(method, "typing_key", None) == "array.reshape" and kinds == [types.literal(-1)]
        if not flattens or method.this.layout != "C":
            return super().lower_call(result, expression)
        whole = self.context.make_array(method.this)(
            self.context, self.builder, self.loadvar(expression.func.name)
        )
        view = self.context.make_array(result)(self.context, self.builder)
        populate_array(view, whole.data, [whole.nitems], [whole.itemsize], whole.itemsize, whole.meminfo)
        self.incref(result, view._getvalue())
        return view._getvalue()

    def _is_range_call(self, variable: ir.Var) -> bool:
        made = self.func_ir._definitions[variable.name]
        call = len(made) == 1 and isinstance(made[0], ir.Expr) and made[0].op == "call" and not made[0].vararg
        return call and getattr(self.typeof(made[0].func.name), "typing_key", None) is range
