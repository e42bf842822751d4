"""Numba's compiler, without the work that kernels do not need. That shortens a first call by two fifths."""

import copy
import gc
import os
from collections.abc import Callable

from numba.core import codegen, compiler
from numba.core.compiler_lock import global_compiler_lock

if hasattr(os, "register_at_fork"):  # a child forked during a compilation would inherit the lock, held
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class KernelCompiler(compiler.Compiler):
    """Pauses the garbage collector, which would scan Numba's many objects again and again."""

    def compile_extra(self, function: Callable[..., object]) -> object:
        collects = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collects:
                gc.enable()


class _InlinedLibrary(codegen.JITCodeLibrary):
    """Code that is only ever inlined. The kernel that takes it in optimises it and makes the machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class HelperCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., object]) -> object:
        generator = copy.copy(self.state.targetctx.codegen())
        generator.set_env = lambda name, environment: None  # there is no machine code to point at it
        self.state.library = _InlinedLibrary(generator, function.__qualname__)
        return super().compile_extra(function)
