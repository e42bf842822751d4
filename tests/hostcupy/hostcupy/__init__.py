"""Runs the real CuPy on the CPU. The CuPy that build.sh builds imports this by itself."""

import collections
import contextlib
import ctypes
import dataclasses
import hashlib
import importlib
import os
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hostcupy" / "kernels"


def _built_driver():
    source = Path(__file__).with_name("driver.cpp")
    library = CACHE / f"driver-{hashlib.sha256(source.read_bytes()).hexdigest()[:24]}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        private = library.with_suffix(f".{os.getpid()}")
        subprocess.run([*"g++ -std=c++17 -O2 -shared -fPIC -o".split(), private, source, "-ldl"], check=True)
        os.replace(private, library)
    return str(library)


_driver = ctypes.CDLL(_built_driver(), ctypes.RTLD_GLOBAL)
_open_counts = []


@dataclasses.dataclass
class Counts:
    """What a stretch of code asked of the device. Each field is a Counter; `.total()` gives the number."""

    launch: collections.Counter  # kernels, by name
    library: collections.Counter  # calls of Thrust, cuBLAS, cuSOLVER and cuFFT, by name
    copy: collections.Counter  # copies and fills within the device, by name
    sync: collections.Counter  # waits for the device, by the file and line that caused them
    download: collections.Counter  # likewise
    upload: collections.Counter  # likewise

    @property
    def launches(self):
        """All that the host enqueues. The download that a sync waits for is part of that sync."""
        work = sum(each.total() for each in (self.launch, self.library, self.copy, self.upload))
        return work + max(0, self.download.total() - self.syncs)

    @property
    def syncs(self):
        return self.sync.total()


@contextlib.contextmanager
def counting(skip=()):
    """Yield the Counts of the `with` block. Blame passes over CuPy, and over modules starting with `skip`."""
    counts = Counts(*(collections.Counter() for _ in dataclasses.fields(Counts)))
    _open_counts.append((counts, ("cupy", "hostcupy", "array_api_compat", *skip)))
    _set("hostcupy_observer", _observe)
    try:
        yield counts
    finally:
        _open_counts.pop()
        if not _open_counts:
            _set("hostcupy_observer", None)


@ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)
def _observe(event, name):
    for counts, skip in _open_counts:
        key = name.decode()
        if event in (b"sync", b"download", b"upload"):
            for frame, line in traceback.walk_stack(sys._getframe()):
                if not frame.f_globals.get("__name__", "").startswith(skip):
                    key = f"{frame.f_code.co_filename}:{line}"
                    break
        getattr(counts, event.decode())[key] += 1


@ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_char_p, ctypes.c_int, ctypes.POINTER(ctypes.c_long))
def _serve(name, count, words):
    try:
        with np.errstate(all="ignore"):
            if importlib.import_module("hostcupy.libraries").serve(name.decode(), words[:count]):
                _observe(b"library", name)
        return 0
    except BaseException:  # nothing can be raised through C, so CuPy gets the library's "not supported"
        print(f"hostcupy could not serve {name.decode()}:\n{traceback.format_exc()}", file=sys.stderr)
        if name.startswith(b"thrust"):  # which has no status
            ctypes.CDLL(None).abort()
        return {b"cubl": 15, b"cuso": 9, b"cuff": 16, b"cura": 999}.get(name[:4], 801)


def _set(variable, callback):
    ctypes.c_void_p.in_dll(_driver, variable).value = ctypes.cast(callback, ctypes.c_void_p).value


def _each(function, matrices):
    """Stack the results of `function` on each matrix."""
    stack, results = importlib.import_module("cupy").stack, [function(matrix) for matrix in matrices]
    return tuple(map(stack, zip(*results, strict=True))) if isinstance(results[0], tuple) else stack(results)


def finish():
    """Called at the end of `import cupy`, to replace the few things that the stub build cannot forward."""
    # Imported by their full names, these do not search for NVIDIA's libraries.
    for name in "cublas", "cusolver", "curand":
        importlib.import_module(f"cupy_backends.cuda.libs.{name}")
    importlib.import_module("cupy.cuda.cufft")

    import cupy
    import cupyx.cusolver
    from cupy import _core

    from hostcupy.compiler import compile_module

    cupy.cuda.compiler._compile_with_cache_cuda = compile_module
    for module in _core, _core._kernel, _core._routines_math, _core._routines_indexing:
        module._get_warpsize = lambda: 32
    for kind in "elementwise", "reduction", "routine":  # no CUB: CuPy's own reductions and scans run
        getattr(_core._accelerator, f"set_{kind}_accelerators")([])

    def svd(a, dtype, full_matrices, compute_uv, overwrite):
        found = _each(lambda matrix: cupy.linalg.svd(matrix, full_matrices, compute_uv), a)
        return (*found[:2], found[2].swapaxes(1, 2).conj()) if compute_uv else found

    # CuPy loops over these batches in C++, and the stub build leaves the loops empty.
    cupyx.cusolver._gesvd_batched = svd
    cupyx.cusolver._geqrf_orgqr_batched = lambda a, mode: _each(
        lambda matrix: cupy.linalg.qr(matrix, mode), a
    )


_set("hostcupy_library", _serve)
