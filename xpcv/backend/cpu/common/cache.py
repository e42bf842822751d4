"""The disk cache of compiled kernels: one file for each, named by all that went into it.

Numba's own index goes by the time stamp of one source file. It misses a change to a helper elsewhere, is
lost when an install is copied, and can be mixed up by two processes that compile at once.
"""

import ast
import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

import numba
from numba.core import caching, serialize
from numba.core.compiler_lock import global_compiler_lock

from xpcv.backend.dispatch import notify
from xpcv.backend.storage import atomic_path

_ROOT = Path(__file__).parents[4]
_COMPILED = ("xpcv.backend.cpu.", "xpcv.backend.host.")
_IMPORT = re.compile(r"^ *((?:from|import) xpcv[^(\n]*(?:\([^)]*\))?)", re.MULTILINE)


@functools.cache
def _imported_files(path: Path) -> tuple[Path, ...]:
    """The files of compiled code that a file imports. Parsing all of it would slow every start."""
    names = []
    for node in ast.parse("\n".join(_IMPORT.findall(path.read_text("utf-8")))).body:
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    files = (_ROOT / f"{name.replace('.', '/')}.py" for name in names if name.startswith(_COMPILED))
    return tuple(file for file in files if file.exists() and file != Path(__file__))


@functools.cache
def source_digest(path: Path) -> str:
    """A hash of a kernel file and of all the compiled code that it imports, at any depth."""
    files = [path]
    for file in files:
        files += [other for other in dict.fromkeys(_imported_files(file)) if other not in files]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _KernelFiles:
    """Stands in for Numba's index and data files. A file that cannot be read or written is a miss."""

    def __init__(self, folder: Path, function: Callable[..., object]) -> None:
        self._folder, self._function = folder, function

    def _path(self, key: tuple[object, ...]) -> Path:
        signature, processor, _ = key
        function, settings = self._function, (numba.config.BOUNDSCHECK, int(numba.config.OPT))
        source = function.__module__, source_digest(Path(inspect.getfile(function)))
        identity = source, signature, processor, settings, numba.__version__, sys.implementation.cache_tag
        return (
            self._folder
            / f"{function.__name__}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:24]}.kernel"
        )

    def load(self, key: tuple[object, ...]) -> object:
        try:
            return pickle.loads(zlib.decompress(self._path(key).read_bytes()))  # zlib checks the content
        except (OSError, zlib.error):
            return None

    def save(self, key: tuple[object, ...], compiled: object) -> None:
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with atomic_path(self._path(key)) as temporary:
                temporary.write_bytes(zlib.compress(serialize.dumps(compiled), 1))


class KernelCache(caching.FunctionCache):
    """Raises RuntimeError if Numba finds no folder that can be written to."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        folder = Path(numba.config.CACHE_DIR, "xpcv") if numba.config.CACHE_DIR else Path(self.cache_path)
        self._cache_file = _KernelFiles(folder, function)

    def load_overload(self, signature: object, context: object) -> object:
        compiled = super().load_overload(signature, context)
        if compiled is None:
            notify("compile", self._py_func.__name__)
        return compiled


if hasattr(os, "register_at_fork"):  # a child forked during a compilation would inherit the lock, held
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
