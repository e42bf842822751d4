"""Host steps that SciPy lacks are plain Python loops, compiled wherever Numba can be imported."""

from collections.abc import Callable
from typing import Any

try:
    from xpcv.backend.cpu.common.jit import helper, kernel
except ImportError:

    def kernel(
        function: Callable[..., object] | None = None, *, reassociate: bool = False
    ) -> Callable[..., Any]:
        return kernel if function is None else function

    helper = kernel

__all__ = ["helper", "kernel"]
