"""How kernels are compiled and cached, and how arrays are handed to them."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from xpcv._typing import Array, DType
from xpcv.backend.cpu.common.cache import KernelCache

# The quicker compiler leans on Numba's internals, so versions that it was not tested with use their own.
_NEWEST_TESTED = (0, 68)
if numba.version_info.short <= _NEWEST_TESTED:
    from xpcv.backend.cpu.common.compiler import HelperCompiler, KernelCompiler

    _KERNEL_PIPELINE, _HELPER_PIPELINE = KernelCompiler, HelperCompiler
else:
    _KERNEL_PIPELINE = _HELPER_PIPELINE = Compiler

if hasattr(os, "register_at_fork"):  # a child forked during a compilation would inherit the lock, held
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )

# What Numba makes of a function. It takes whatever types it can compile for.
Compiled: TypeAlias = Callable[..., Any]


def kernel(function: Callable[..., object] | None = None, *, reassociate: bool = False) -> Compiled:
    """Compile a function that Python calls. `reassociate` lets float sums be vectorised."""
    if function is None:
        return functools.partial(kernel, reassociate=reassociate)
    fastmath = {"contract", "reassoc", "nsz"} if reassociate else {"contract"}
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    compiled = numba.njit(**options, pipeline_class=_KERNEL_PIPELINE)(function)
    compiled._cache = KernelCache(function)
    return compiled


def _for_kernels(function: Callable[..., object], inlined: bool, allocates: bool) -> Compiled:
    return numba.njit(
        error_model="numpy",
        fastmath={"contract"},
        pipeline_class=_HELPER_PIPELINE,
        forceinline=inlined,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=allocates,  # reference counts on array arguments are atomics, which would slow inner loops
    )(function)


def helper(function: Callable[..., object]) -> Compiled:
    """Compile a function that only kernels call. It is inlined into them, and must not allocate."""
    return _for_kernels(function, True, allocates=False)


def routine(function: Callable[..., object]) -> Compiled:
    """A large `helper`, which may allocate and need not be inlined.

    As a `kernel` it would become machine code on its own, and then again within every kernel above it.
    """
    return _for_kernels(function, False, allocates=True)


def leaf_routine(function: Callable[..., object]) -> Compiled:
    """A `routine` that does not allocate, and so counts no references: those are two atomics an array."""
    return _for_kernels(function, False, allocates=False)


def as_kernel(function: Compiled) -> Compiled:
    """The same routine, for Python to call."""
    return kernel(inspect.unwrap(function))


def _read_only(view: NDArray) -> NDArray:
    view = view if view.flags.aligned else view.copy()
    view.setflags(False)  # type: ignore[call-arg]  # several times quicker than with a keyword
    return view


def frozen(x: Array, dtype: DType = None) -> NDArray:
    """A contiguous, aligned, read-only view, so that a kernel is compiled for one kind of input only."""
    return _read_only(np.ascontiguousarray(x, dtype).view())


def owned(x: NDArray) -> NDArray:
    """A small array that an algorithm made itself, contiguous and writable. This is quicker than `frozen`."""
    return x if x.flags.carray else np.array(x, order="C")


def flat(x: Array, dtype: DType = None) -> NDArray:
    """`frozen`, in one dimension. Bools come as bytes."""
    view = _read_only(np.asarray(x, dtype).ravel())
    return view.view(np.uint8) if view.dtype.kind == "b" else view
