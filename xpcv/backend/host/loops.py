"""Host steps that SciPy lacks are plain Python loops, compiled wherever Numba can be imported."""

from collections.abc import Callable
from typing import Any

try:
    from xpcv.backend.cpu.jit import helper, kernel
except ImportError:

    def helper(function: Callable[..., Any]) -> Any:
        return function

    kernel = helper  # type: ignore[assignment]

__all__ = ["helper", "kernel"]
