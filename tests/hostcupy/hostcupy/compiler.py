"""g++ in place of NVRTC. Each module becomes a shared library, cached on disk."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

import cupy
from cupy.cuda.compiler import CompileException

from hostcupy import CACHE

HEADERS = Path(__file__).parents[2] / "shared/cudasim/intrinsics.h", Path(__file__).with_name("cuda.h")
CXX = [
    *"g++ -std=c++17 -O1 -w -pipe -fPIC -fwrapv -fno-strict-aliasing -fno-exceptions -fno-math-errno".split(),
    *"-fno-threadsafe-statics -fwhole-program".split(),  # leave out what the kernels do not call
    *"-mfma -mf16c -ffp-contract=fast -fexpensive-optimizations".split(),  # fuse a * b + c, as NVRTC does
]
LINK = ["-xc++", "kernel.cu", "-shared", "-nostdlib", "-lm", "-lgcc", "-s"]
DYNAMIC_SHARED = r"extern\s+__shared__\s+([^;]+?)\s+(\w+)\s*\[\s*\]"
PLAIN_KERNEL = r'extern\s+"C"\s+__global__\s+void\s+(?:__launch_bounds__\([^)]*\)\s*)?(\w+)'
THRUST = "#define THRUST_NAMESPACE_BEGIN namespace thrust {\n#define THRUST_NAMESPACE_END }\n"
# An elementwise kernel whose threads never meet runs as one loop: backwards, so that code which counts on
# the last of several writes to one place winning, as it does in NumPy, fails here as it may on a GPU.
LOOP = "#undef CUPY_FOR\n#define CUPY_FOR(i, n) for (ptrdiff_t i = (n); i-- > 0;)\n"
NEEDS_THREADS = r"(thread|block|grid)(Idx|Dim)|__sync|_sync\(|(#define(.*\\\n)*.*|CUPY_FOR(?s:.*))\breturn\b"


def _name(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _build(target, text, *flags):
    """Compile `text` into `target` unless it is there. Several processes may do so at once."""
    if not target.exists():
        with tempfile.TemporaryDirectory(dir=target.parent) as private:
            Path(private, "kernel.cu").write_text(text)
            done = subprocess.run([*CXX, *flags, "-o", "out"], cwd=private, capture_output=True, text=True)
            if done.returncode:
                raise CompileException(done.stderr, text, "kernel.cu", flags, "g++")
            os.replace(f"{private}/out", target)
    return target


@functools.cache
def _precompiled(includes):
    """The flags that put cuda.h and `includes` ahead of a source, precompiled."""
    text = "".join(path.read_text() for path in HEADERS) + includes
    version = subprocess.run([CXX[0], "--version"], capture_output=True).stdout
    folder = CACHE / _name(text, CXX, version, cupy.__version__)
    shim = folder / "thrust/detail/config/namespace.h"
    if not shim.exists():
        shim.parent.mkdir(parents=True, exist_ok=True)
        shim.with_suffix(f".{os.getpid()}").write_text(THRUST)
        os.replace(shim.with_suffix(f".{os.getpid()}"), shim)
    paths = f"-I{folder}", f"-I{Path(cupy.__file__).parent}/_core/include"
    _build(folder / "first.h.gch", text, *paths, "-xc++-header", "kernel.cu")
    return folder, (*paths, "-include", "first.h")


def compile_module(source, options, arch, extra_source, backend, cooperative, name_expressions, *unused):
    """Stands in for cupy.cuda.compiler._compile_with_cache_cuda."""
    includes = re.match(r"(#include <cupy/.*>\n)*", source)[0]
    folder, flags = _precompiled(includes)
    text = re.sub(DYNAMIC_SHARED, r"\1* \2 = (\1*)sim::dynamic_shared", source.removeprefix(includes))
    is_loop = "CUPY_FOR" in text and not re.search(NEEDS_THREADS, text)
    mapping = {expression: f"k{_name(expression)}" for expression in name_expressions or ()}
    plain = [] if mapping else re.findall(PLAIN_KERNEL, text)
    for expression, symbol in {**mapping, **{name: name for name in plain}}.items():
        text += (
            f"\n__attribute__((externally_visible)) sim::Kernel hostcupy_{symbol} = "
            f'{{[](void** a) {{ sim::call(&{expression}, a); }}, "{expression}", {int(is_loop)}}};'
        )
    text = LOOP * is_loop + text
    defines = [option for option in options if option.startswith("-D")]
    library = _build(folder / f"{_name(text, defines)}.so", text, *flags, *defines, *LINK)
    module = cupy.cuda.Module()
    module.load(os.fsencode(library))
    module._set_mapping(mapping)
    return module
