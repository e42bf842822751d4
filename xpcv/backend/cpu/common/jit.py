"""How kernels are compiled and cached, and how arrays are handed to them."""

import ast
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

import xpcv
from xpcv.backend.dispatch import notify

_ROOT = Path(xpcv.__file__).parents[1]
_COMPILED = ("xpcv.backend.cpu.", "xpcv.backend.host.")


@functools.cache
def _imported_files(path: Path) -> tuple[Path, ...]:
    """The files of compiled code that a file imports. Parsing all of it would slow every start."""
    statements = re.findall(r"^ *((?:from|import) xpcv[^(\n]*(?:\([^)]*\))?)", path.read_text("utf-8"), re.M)
    names = []
    for node in ast.parse("\n".join(statements)).body:
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    files = (_ROOT / f"{name.replace('.', '/')}.py" for name in names if name.startswith(_COMPILED))
    return tuple(file for file in files if file.exists())


@functools.cache
def _digest(path: Path) -> str:
    """A hash of a kernel file and of all the compiled code that it imports, at any depth."""
    files = [path]
    for file in files:
        files += [other for other in dict.fromkeys(_imported_files(file)) if other not in files]
    text = "".join(file.read_text("utf-8") for file in files) + str(numba.config.BOUNDSCHECK)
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
