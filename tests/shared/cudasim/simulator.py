"""A stand-in for cupy.RawModule that runs unchanged CUDA C on the CPU, on NumPy arrays."""

import ctypes as C
import hashlib
import math
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cudasim"
ORDERS = ("forward", "reverse", "random")
# -gdwarf-4 here and -fno-ipa-icf below keep the line numbers in error messages right.
CXX = [
    "g++",
    "-std=c++17",
    "-O1",
    "-gdwarf-4",
    "-fPIC",
    "-fno-strict-aliasing",
    "-fno-extern-tls-init",
    "-fno-gnu-unique",
]
CHECKS = [
    "-fsanitize=thread,bounds,alignment,signed-integer-overflow,integer-divide-by-zero,float-cast-overflow",
    "--param=tsan-instrument-func-entry-exit=0",
]
PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}  # how CuPy passes them


class KernelError(RuntimeError):
    """The kernel did something that is undefined on a GPU."""


def _cached(files, command, output):
    """Write `files` to a folder named by their hash, and run `command` there once."""
    folder = CACHE / hashlib.sha256(repr((files, command)).encode()).hexdigest()[:20]
    if not (folder / output).exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as private:  # test workers build side by side
            for name, text in files.items():
                Path(private, name).write_text(text)
            done = subprocess.run([*command, "-o", output], cwd=private, capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(done.stderr)
            os.replace(Path(private, output), folder / output)
    return str(folder / output)


class RawModule:
    """`name_expressions` must list every kernel wanted."""

    def __init__(self, *, code, name_expressions):
        self.names = list(name_expressions)
        dynamic = sorted(set(re.findall(r"extern\s+__shared__[^;]*?(\w+)\s*\[\s*\]", code)))
        aliases = "".join(
            f'extern thread_local char {n}[1] __attribute__((alias("sim_dynamic")));\n' for n in dynamic
        )
        glue = '#include "cudasim.h"\n#include "kernel.cu"\n' + "".join(
            f'extern "C" void sim_call_{i}(void** a) {{ sim::call(&{n}, a); }}\n'
            f'extern "C" void sim_sig_{i}(char* out) {{ sim::signature(&{n}, out); }}\n'
            for i, n in enumerate(self.names)
        )
        files = {"runtime.cpp": (HERE / "runtime.cpp").read_text(), "dynamic_names.h": aliases}
        runtime = _cached(files, [*CXX, "-O2", "-fno-ipa-icf", "-c", "runtime.cpp"], "runtime.o")
        files = {name: (HERE / name).read_text() for name in ("cudasim.h", "intrinsics.h")}
        files |= {"kernel.cu": code, "glue.cpp": glue}
        kernels = _cached(files, [*CXX, *CHECKS, "-c", "glue.cpp"], "kernel.o")
        self.path = _cached({}, ["g++", "-shared", "-Wl,-Bsymbolic,-z,defs", kernels, runtime], "module.so")
        self.lib = C.PyDLL(self.path)  # keeps the GIL: the scheduler is not re-entrant
        self.lib.sim_launch.restype = C.c_char_p

    def get_function(self, name):
        return RawKernel(self, name)


class RawKernel:
    def __init__(self, module, name):
        index, text = module.names.index(name), C.create_string_buffer(1024)
        module.lib[f"sim_sig_{index}"](text)
        self.module, self.name, self.signature = module, name, text.value.decode().split()
        self.entry = module.lib[f"sim_call_{index}"]
        self.max_dynamic_shared_size_bytes = 48 * 1024

    def _pack(self, position, wanted, arg):
        """Return a 0-d array holding the bytes that CuPy would hand to the driver."""
        where = f"{self.name} argument {position}"
        if wanted.startswith("*"):
            dtype = np.dtype(wanted[1:])
            if arg is not None and not (
                isinstance(arg, np.ndarray) and arg.dtype == dtype and arg.flags.c_contiguous
            ):
                raise TypeError(f"{where}: needs a C-contiguous {dtype} array")
            return np.array(0 if arg is None else arg.ctypes.data, np.uintp)
        if wanted.startswith("V") and getattr(arg, "shape", None) == (1,):  # CuPy passes this by value
            arg = arg[0]
        value = PYTHON_SCALARS.get(type(arg), lambda same: same)(arg)
        if not isinstance(value, np.generic) or value.dtype != np.dtype(wanted):
            raise TypeError(
                f"{where}: needs a {np.dtype(wanted)} scalar, CuPy would pass {type(value).__name__}"
            )
        return np.array(value)

    def __call__(self, grid, block, args, *, shared_mem=0, order="forward", seed=0):
        grid, block = ([max(1, n) for n in (*d, 1, 1)[:3]] for d in (grid, block))  # CuPy turns 0 into 1
        if math.prod(block) > 1024 or block[2] > 64 or grid[0] >= 2**31 or max(grid[1:]) > 65535:
            raise ValueError(f"grid {grid} or block {block} exceeds the CUDA limits")
        if shared_mem > min(self.max_dynamic_shared_size_bytes, 227 * 1024):
            raise ValueError("shared_mem exceeds max_dynamic_shared_size_bytes")
        if len(args) != len(self.signature):
            raise TypeError(f"{self.name} takes {len(self.signature)} arguments, got {len(args)}")
        values = [self._pack(i, w, a) for i, (w, a) in enumerate(zip(self.signature, args, strict=True))]
        pointers = np.array([v.ctypes.data for v in values], np.uintp)
        ranges = np.array([(a.ctypes.data, a.nbytes) for a in args if isinstance(a, np.ndarray)], np.uintp)
        dims = np.array(grid + block, np.uint32)
        error = self.module.lib.sim_launch(
            self.entry,
            pointers.ctypes,
            dims.ctypes,
            C.c_size_t(shared_mem),
            ranges.ctypes,
            len(ranges),
            ORDERS.index(order),
            seed,
        )
        if error:
            message, address = error.decode().split("|")
            trace = subprocess.run(
                ["addr2line", "-ie", self.module.path, address], capture_output=True, text=True
            )
            lines = re.findall(r"kernel\.cu:(\d+)", trace.stdout)
            raise KernelError(f"{self.name}: {message}" + (f" at line {lines[0]}" if lines else ""))
