"""Loops on the host are compiled like CPU kernels, and stay plain Python where Numba cannot be imported."""

from collections.abc import Callable
from typing import Any


def compiled(function: Callable[..., Any], *, reassociate: bool = False) -> Any:
    try:
        from xpcv.backend.cpu.jit import kernel
    except ImportError:
        return function
    return kernel(function, reassociate=reassociate)


def summing(function: Callable[..., Any]) -> Any:
    """`compiled`, with float sums in whatever order is fastest."""
    return compiled(function, reassociate=True)
