"""Loops on the host are compiled like CPU kernels, and stay plain Python where Numba cannot be imported."""

from collections.abc import Callable
from typing import Any


def compiled(function: Callable[..., Any]) -> Any:
    try:
        from xpcv.backend.cpu.jit import kernel
    except ImportError:
        return function
    return kernel(function)
