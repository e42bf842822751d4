"""Host steps that SciPy lacks are plain Python loops, compiled wherever Numba can be imported."""

from collections.abc import Callable
from typing import Any

try:
    from xpcv.backend.cpu.common.jit import helper, kernel
    from xpcv.backend.cpu.common.simd import prefetch
except ImportError:

    def kernel(
        function: Callable[..., object] | None = None, *, reassociate: bool = False
    ) -> Callable[..., Any]:
        return kernel if function is None else function

    def prefetch(array: object, index: int) -> None:
        """Only compiled code gains from it."""

    helper = kernel

__all__ = ["helper", "kernel", "prefetch"]
