"""Numba's compiler, without the work that kernels do not need, which is over half of a first call."""

import copy
import functools
import gc
from collections.abc import Sequence
from types import FunctionType

from llvmlite import ir
from llvmlite.binding import ModuleRef
from numba.core import codegen, compiler, types, typing
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.ssa import reconstruct_ssa
from numba.core.typed_passes import NativeLowering, PreLowerStripPhis
from numba.core.typing import Signature
from numba.core.untyped_passes import ReconstructSSA

from xpcv.backend.cpu.common.builtins import with_quick_builtins
from xpcv.backend.cpu.common.lowering import QuickLower

# They serve `with`, comprehensions, closures, the fusion of array expressions and `inspect_types`.
_IDLE_PASSES = {"WithLifting", "InlineClosureLikes", "InlineOverloads", "NopythonRewrites", "AnnotateTypes"}
_IDLE_PASSES |= {"IRProcessing"}  # a later pass repeats it


@register_pass(mutates_CFG=True, analysis_only=False)
class _ToSSA(ReconstructSSA):
    """Like the next, it leaves the lifetimes of variables to be found once, just before lowering."""

    _name = "xpcv_to_ssa"

    def run_pass(self, state: compiler.StateDict) -> bool:
        state.func_ir = reconstruct_ssa(state.func_ir)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _FromSSA(PreLowerStripPhis):
    _name = "xpcv_from_ssa"

    def run_pass(self, state: compiler.StateDict) -> bool:
        state.func_ir = self._strip_phi_nodes(state.func_ir)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name, lowering_class = "xpcv_lowering", QuickLower


_QUICKER_PASSES = {ReconstructSSA: _ToSSA, PreLowerStripPhis: _FromSSA, NativeLowering: _Lowering}


class _KernelLibrary(codegen.JITCodeLibrary):
    def add_ir_module(self, module: ir.Module) -> None:
        """Loops of unknown length stay rolled: ours are short or take whole vectors, so copies only cost."""
        hint = module.add_metadata([module.add_metadata(["llvm.loop.unroll.runtime.disable"])])
        hint.operands = (hint, *hint.operands)
        for function in module.functions:
            if function.blocks and function.name.startswith("_ZN7cpython"):  # it only unpacks arguments
                function.attributes.add("noinline")
                function.attributes.add("optnone")
            elif function.blocks and "alwaysinline" not in function.attributes:
                # Otherwise spilled vectors may straddle cache lines, as the process's stack happens to lie.
                function.attributes.alignstack = 32
                function.attributes.add("nounwind")  # llvmlite writes the alignment only beside another
            order = {block: place for place, block in enumerate(function.blocks)}
            for place, last in enumerate(block.terminator for block in function.blocks):
                if last is not None and any(
                    order.get(target, place + 1) <= place
                    for target in last.operands
                    if isinstance(target, ir.Block)
                ):
                    last.set_metadata("llvm.loop", hint)
        super().add_ir_module(module)

    def _optimize_functions(self, module: ModuleRef) -> None:
        """The whole module is optimised later."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Once, where Numba takes two rounds."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """Code that is only ever inlined. The kernel that takes it in optimises it and makes the machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Typing(typing.Context):
    """Resolves each call once in a function, where inference asks again in each of its rounds.

    A built-in that compiles nothing has one answer for every function.
    """

    known: dict[tuple[object, ...], Signature | None]
    built_in: dict[tuple[object, ...], Signature]

    def resolve_function_type(
        self, function: object, args: Sequence[object], keywords: dict[str, types.Type]
    ) -> Signature | None:
        plain = isinstance(function, types.Function) or not isinstance(function, types.Type)
        if keywords or not plain or not all(isinstance(each, types.Type) for each in args):
            return super().resolve_function_type(function, args, keywords)
        if (key := (function, *args)) in self.built_in:
            return self.built_in[key]
        if key not in self.known:
            signature = self.known[key] = super().resolve_function_type(function, args, keywords)
            kind = function if isinstance(function, types.Type) else self.resolve_value_type(function)
            codes = kind._impl_keys if isinstance(kind, types.Function) else {}
            if signature is not None and signature.args in codes and codes[signature.args] is kind.typing_key:
                self.built_in[key] = signature
        return self.known[key]


@functools.cache
def _typing_like(shared: typing.Context) -> _Typing:
    """It has the same registries. Other users of Numba keep theirs as it is."""
    own = _Typing.__new__(_Typing)
    own.__dict__.update(vars(shared), known={}, built_in={})
    return own


class KernelCompiler(compiler.Compiler):
    def define_pipelines(self) -> list[PassManager]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_QUICKER_PASSES.get(step, step), text)
            for step, text in pipeline.passes
            if step.__name__ not in _IDLE_PASSES
        ]
        pipeline.finalize()
        return [pipeline]

    def new_library(self, name: str) -> codegen.JITCodeLibrary:
        library = _KernelLibrary(self.state.targetctx.codegen(), name)
        library.enable_object_caching()
        return library

    def compile_extra(self, function: FunctionType) -> object:
        self.state.library = self.new_library(function.__qualname__)
        context = self.state.typingctx = _typing_like(self.state.typingctx)
        self.state.targetctx.typing_context = context
        callers, context.known, collects = context.known, {}, gc.isenabled()
        gc.disable()  # it would scan Numba's many objects again and again
        try:
            return super().compile_extra(with_quick_builtins(function))
        finally:
            context.known = callers
            if collects:
                gc.enable()


class HelperCompiler(KernelCompiler):
    def new_library(self, name: str) -> codegen.JITCodeLibrary:
        generator = copy.copy(self.state.targetctx.codegen())
        generator.set_env = lambda name, environment: None  # there is no machine code to point at it
        return _HelperLibrary(generator, name)
