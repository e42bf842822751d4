"""Edit an unpacked CuPy sdist so that its stub build calls hostcupy. Every substitution must match."""

import re
import sys
from pathlib import Path

ROOT = Path(sys.argv[1])

# Each stub passes its name and its arguments, one machine word each, to hostcupy_find's function.
FORWARD = """
#ifndef HOSTCUPY_FORWARD
#define HOSTCUPY_FORWARD
#include <type_traits>
extern "C" long (*hostcupy_find(const char* name))(const char*, int, const long*);
extern "C++" template <class T> long hostcupy_word(const T& x) {
  if constexpr (std::is_class_v<T>) return (long)&x; else return (long)x;
}
#endif
"""
STUB = r"""extern "C++" template <class... A> \1 \2(A... a) {
  static auto found = hostcupy_find("\2");
  const long words[] = {hostcupy_word(a)..., 0};
  return (\1)found("\2", sizeof...(a), words);
}"""


def edit(name, pattern, replacement, prefix=""):
    path = ROOT / name
    text, count = re.subn(pattern, replacement, path.read_text(encoding="utf-8"), flags=re.M)
    if not count:
        sys.exit(f"{name} has no {pattern!r}")
    path.write_text(prefix + text, encoding="utf-8")


for header, returns in {
    "cupy_backends/stub/cupy_cuda_runtime.h": r"cudaError_t|int|const char\*",
    "cupy_backends/stub/cupy_cublas.h": "cublasStatus_t",
    "cupy_backends/stub/cupy_cusolver.h": "cusolverStatus_t",
    "cupy_backends/stub/cupy_curand.h": "curandStatus_t",
    "cupy/cuda/cupy_cufft.h": "cufftResult_t",
    "cupy/cuda/cupy_thrust.h": "void",
}.items():
    edit(header, rf"^({returns}) (\w+)\([^)]*\) *\{{[^}}]*\}}", STUB, FORWARD)

# The driver API is looked up by name: look in the process, where hostcupy's library already is.
edit(
    "cupy_backends/cuda/_softlink.pyx", r"self\.error = RuntimeError\(\n.*", "self._cdll = ctypes.CDLL(None)"
)
edit("cupy_backends/stub/cupy_cuda_common.h", r"^struct cudaPointerAttributes *\{", r"\g<0> int type;")
edit(
    "cupy_backends/cuda/api/_runtime_typedef.pxi", r"IF 0 < CUPY_CUDA_VERSION(?=:\n.*_PointerAttr)", "IF True"
)
edit(
    "cupy_backends/cuda/api/runtime.pyx",
    r"IF CUPY_CUDA_VERSION > 0.*(?=:\n.*return (PointerA|attrs))",
    "IF True",
)
edit("cupy/_core/core.pyx", r"find_nvidia_header_directory\('cudart'\)", "'.'")
edit("cupy/__init__.py", r"^import numpy as _numpy$", r"\g<0>\nimport hostcupy as _hostcupy")
edit("cupy/__init__.py", r"\Z", "\n_hostcupy.finish()\n")

# Leave out what takes long to build and is not modelled.
edit(
    "install/cupy_builder/_features.py",
    r"^ +_from_dict\(CUDA_(nccl|cutensor|jitify|cusparselt), ctx\),\n",
    "",
)
edit("install/cupy_builder/_features.py", r"^ +'cupy_backends.cuda.libs.cusparse',\n", "")
edit("setup.py", r"^\] \+ \[$(\n.*){2}", r"\g<0> and '_cccl' not in x")
