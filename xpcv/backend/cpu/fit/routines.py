"""Large functions that kernels call."""

import inspect
from collections.abc import Callable

import numba

from xpcv.backend.cpu.common.compiler import HelperCompiler
from xpcv.backend.cpu.common.jit import Compiled, kernel


def routine(function: Callable[..., object]) -> Compiled:
    """A `helper` that may allocate, and is not inlined.

    As a `kernel` it would become machine code on its own, and then again within every kernel above it.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": True, "forceinline": False}
    return numba.njit(error_model="numpy", fastmath={"contract"}, pipeline_class=HelperCompiler, **options)(
        function
    )


def as_kernel(function: Compiled) -> Compiled:
    """The same routine, for Python to call."""
    return kernel(inspect.unwrap(function))
