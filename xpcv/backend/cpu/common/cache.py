"""The disk cache of compiled kernels: one file for each, named by all that went into it.

Numba's own index goes by the time stamp of one source file. It misses a change to a helper elsewhere, is
lost when an install is copied, and can be mixed up by two processes that compile at once.
"""

import ast
import contextlib
import functools
import hashlib
import inspect
import pickle
import re
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numba
from numba.core import caching, serialize
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from xpcv.backend.dispatch import notify
from xpcv.backend.storage import atomic_path

_ROOT = Path(__file__).parents[4]
_COMPILED = ("xpcv.backend.cpu.", "xpcv.backend.host.")
_IMPORT = re.compile(r"^ *((?:from|import) xpcv[^(\n]*(?:\([^)]*\))?)", re.MULTILINE)


def cache_folders() -> list[Path]:
    """Where kernels are looked for. They are saved in the first that can be written to.

    An install that is read-only to its user still gives the kernels that whoever installed it compiled.
    """
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "xpcv")]
    return [Path(__file__).parents[1] / "__pycache__", Path(user_cache_dir("xpcv", appauthor=False))]


def require_writable_cache() -> None:
    for folder in cache_folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            return tempfile.TemporaryFile(dir=folder).close()
    raise SystemExit("no folder for the kernels can be written to; name one in NUMBA_CACHE_DIR")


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


class KernelCache(caching.NullCache):
    """A file that cannot be read or written is a miss."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def _name(self, arguments: object, context: BaseContext) -> str:
        function, settings = self._function, (numba.config.BOUNDSCHECK, int(numba.config.OPT))
        source = function.__module__, source_digest(Path(inspect.getfile(function)))
        tools = context.codegen().magic_tuple(), numba.__version__, sys.implementation.cache_tag
        digest = hashlib.sha256(repr((source, arguments, settings, tools)).encode()).hexdigest()
        return f"{function.__name__}-{digest[:24]}.kernel"

    def load_overload(self, arguments: object, context: BaseContext) -> CompileResult | None:
        for folder in cache_folders():
            try:
                content = zlib.decompress((folder / self._name(arguments, context)).read_bytes())
            except (OSError, zlib.error):  # zlib checks the content
                continue
            # Numba would first import all that it can compile, and SciPy's linear algebra with it.
            rtsys.initialize(context)
            return CompileResult._rebuild(context, *pickle.loads(content))
        notify("compile", self._function.__name__)
        return None

    def save_overload(self, arguments: object, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:
            raise TypeError(f"{self._function.__name__} holds an address, so it cannot be cached")
        content = zlib.compress(serialize.dumps(compiled._reduce()), 1)
        for folder in cache_folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with atomic_path(folder / self._name(arguments, compiled.target_context)) as temporary:
                    temporary.write_bytes(content)
                return
