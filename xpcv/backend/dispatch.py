"""The registry of ops, and the choice between an op's body and its kernels."""

import contextlib
import contextvars
import functools
import importlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from xpcv.backend.arrays import is_cupy, is_torch

P = ParamSpec("P")
R = TypeVar("R")

OPS: dict[str, "Op[..., Any]"] = {}
# Array types besides CuPy's that take the CUDA kernels. The test suite's simulator enters its own.
CUDA_ARRAY_TYPES: set[type] = set()
# Called with ("op", name), ("host", step) or ("compile", name) as each happens.
LISTENERS: list[Callable[[str, str], None]] = []

_kernels_on = contextvars.ContextVar("kernels_on", default=True)
kernels_are_on = _kernels_on.get


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Turn the kernels off in this thread, so that only array-API code runs.

    >>> import numpy, xpcv
    >>> with xpcv.backend.portable():
    ...     xpcv.filters.box(numpy.ones((2, 2), "uint8"), 3).tolist()
    [[1, 1], [1, 1]]
    """
    token = _kernels_on.set(False)
    try:
        yield
    finally:
        _kernels_on.reset(token)


def notify(event: str, name: str) -> None:
    for listener in LISTENERS:
        listener(event, name)


@functools.cache
def _numba_imports() -> bool:
    try:
        importlib.import_module("numba")
    except ImportError:
        return False
    return True


class Op(Generic[P, R]):
    """A hot step. Its body defines it; a kernel of the same name may run in its place."""

    def __init__(self, body: Callable[P, R], family: str) -> None:
        self.body, self.family, self.name = body, family, body.__name__
        self._kernels: dict[str, Callable[..., Any] | None] = {}
        functools.update_wrapper(self, body)

    def kernel(self, target: str) -> Callable[..., Any] | None:
        """The kernel for "cpu" or "cuda", if there is one."""
        if target not in self._kernels:
            module = f"xpcv.backend.{target}.{self.family}"
            path = Path(__file__).parent / target / f"{self.family.replace('.', '/')}.py"
            exists = path.exists() and (target != "cpu" or _numba_imports())
            self._kernels[target] = (
                getattr(importlib.import_module(module), self.name, None) if exists else None
            )
        return self._kernels[target]

    def _differentiable_kernel(self) -> Callable[..., Any] | None:
        """For a linear op, the function of its name in its topic's `_adjoints.py` gives both directions."""
        topic = self.body.__module__.split(".")[1]
        if not (Path(__file__).parents[1] / topic / "_adjoints.py").exists():
            return None
        pair = getattr(importlib.import_module(f"xpcv.{topic}._adjoints"), self.name, None)
        return pair and functools.partial(
            importlib.import_module("xpcv.backend.autograd.linear").apply_linear, pair
        )

    def __call__(self, *args: P.args, **options: P.kwargs) -> R:
        if LISTENERS:
            notify("op", self.name)
        if _kernels_on.get():
            first, kernel = args[0], None
            if isinstance(first, np.ndarray):
                kernel = self._kernels.get("cpu") or self.kernel("cpu")
            elif is_cupy(first) or type(first) in CUDA_ARRAY_TYPES:
                kernel = self.kernel("cuda")
            elif is_torch(first):
                kernel = self._differentiable_kernel()
            if kernel is not None and (result := kernel(*args, **options)) is not NotImplemented:
                return result
        return self.body(*args, **options)


def op(family: str) -> Callable[[Callable[P, R]], Op[P, R]]:
    """Mark an array-API function as an op. Its first argument, an array, picks the back end.

    Its kernels are the functions of the same name in `xpcv.backend.cpu.<topic>.<family>` and
    `xpcv.backend.cuda.<topic>.<family>`. A kernel may return NotImplemented to leave a case to the body.
    """

    def register(body: Callable[P, R]) -> Op[P, R]:
        other = OPS.get(body.__name__)
        if other is not None and other.body.__module__ != body.__module__:
            raise ValueError(f"{other.body.__module__} already has an op named {body.__name__}")
        topic = body.__module__.split(".")[1]
        made = Op(body, f"{'common' if topic == 'backend' else topic}.{family}")
        OPS[body.__name__] = made
        return made

    return register
