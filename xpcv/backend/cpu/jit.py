"""How kernels are compiled and cached, and how arrays are handed to them."""

import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event

from xpcv.backend.dispatch import notify

_FOLDER = Path(__file__).parent


@functools.cache
def _digest(path: Path) -> str:
    """A hash of a kernel file and of all that it imports from this folder."""
    sources = {path: path.read_text(encoding="utf-8")}
    pending = [path]
    while pending:
        imports = re.findall(r"from xpcv\.backend\.cpu(?:\.(\w+) | import ([\w, ]+))", sources[pending.pop()])
        for name in re.findall(r"\w+", " ".join(map(" ".join, imports))):
            if (other := _FOLDER / f"{name}.py") not in sources and other.exists():
                sources[other] = other.read_text(encoding="utf-8")
                pending.append(other)
    text = "".join(sources.values()) + str(numba.config.BOUNDSCHECK)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def kernel(function: Callable[..., Any] | None = None, *, reassociate: bool = False) -> Any:
    """Compile a function that Python calls. `reassociate` lets float sums be vectorised."""
    if function is None:
        return functools.partial(kernel, reassociate=reassociate)
    # Numba names its cache files after the function, and would miss a change to a helper in another file.
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)))
    fastmath = {"contract", "reassoc", "nsz"} if reassociate else {"contract"}
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder can be written to
        return numba.njit(**options)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is inlined into them, and must not allocate."""
    return numba.njit(
        error_model="numpy",
        fastmath={"contract"},
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,  # no reference counts on array arguments, whose atomics would slow inner loops
    )(function)


def frozen(x: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A contiguous, aligned, read-only view, so that a kernel is compiled for one kind of input only."""
    view = np.ascontiguousarray(x, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


def flat(x: np.ndarray, dtype: Any = None) -> np.ndarray:
    """`frozen`, in one dimension. Bools come as bytes."""
    view = frozen(x, dtype).reshape(-1)
    return view.view(np.uint8) if view.dtype == bool else view


class _CompileNotice(event.Listener):
    def on_start(self, happening: Any) -> None:
        notify("compile", happening.data["dispatcher"].py_func.__name__)

    def on_end(self, happening: Any) -> None:
        """Nothing to report."""


event.register("numba:compile", _CompileNotice())
