"""Routines that are called from inner loops."""

from collections.abc import Callable

from xpcv.backend.cpu.common.jit import Compiled, helper


def leaf_routine(function: Callable[..., object]) -> Compiled:
    """A `routine` that does not allocate, and so counts no references: those are two atomics an array."""
    compiled = helper(function)
    compiled.targetoptions["forceinline"] = False  # type: ignore[attr-defined]
    return compiled
