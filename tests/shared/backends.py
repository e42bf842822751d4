"""The back ends that the suite runs on, behind the `xp` fixture."""

import contextlib
import importlib
from unittest import mock

import numpy as np

import xpcv
from xpcv.backend import arrays, dispatch
from xpcv.backend.cuda.common import launcher

NAMES = ("numpy", "portable", "strict", "cudasim", "cupy", "cupy-portable")


class Backend:
    def __init__(self, name):
        self.name = name
        self.target = {"numpy": "cpu", "cudasim": "cuda", "cupy": "cuda"}.get(name)
        self.is_slow = name in ("strict", "cudasim")
        self.strict = importlib.import_module("array_api_strict") if self.is_slow else None
        self.driver = (
            importlib.import_module("tests.cudasim.driver").SimulatedDriver() if name == "cudasim" else None
        )

    @contextlib.contextmanager
    def active(self):
        with contextlib.ExitStack() as stack:
            if self.name.endswith("portable"):
                stack.enter_context(xpcv.backend.portable())
            if self.driver:
                stack.enter_context(mock.patch.object(launcher, "driver", self.driver))
                stack.enter_context(
                    mock.patch.object(dispatch, "CUDA_ARRAY_TYPES", {type(self.put(np.ones(1)))})
                )
            yield self

    def put(self, value):
        """Every NumPy array in `value`, on this back end. On NumPy they are read-only."""
        return arrays.map_arrays(self._put, value)

    def _put(self, array):
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            return array
        if self.strict:
            return self.strict.asarray(array.copy(), device=self.strict.Device("device1"))
        if self.name.startswith("cupy"):
            return xpcv.backend.asarray(array, "cupy")
        view = array.view()
        view.flags.writeable = False
        return view

    def run(self, function, *args, **options):
        """Call with the arrays on this back end, and bring the result to the host."""
        return xpcv.backend.to_numpy(function(*self.put(args), **self.put(options)))

    @contextlib.contextmanager
    def counting_syncs(self):
        """Yield a list that names each thing done to a strict array that would make CuPy wait for the GPU."""
        syncs, kind = [], type(self.put(np.ones(1)))

        def counted(owner, name, applies=lambda *args: True):
            original = getattr(owner, name)

            def wrapper(*args, **options):
                if applies(*args):
                    syncs.append(name)
                return original(*args, **options)

            return mock.patch.object(owner, name, wrapper)

        def by_mask(array, key, *value):
            return isinstance(key, kind) and key.dtype == self.strict.bool

        functions = [
            "nonzero",
            "repeat",
            "clip",
            "sign",
            *(name for name in dir(self.strict) if "unique_" in name),
        ]
        patches = [counted(kind, f"__{name}__") for name in ("bool", "int", "float", "index")]
        patches += [counted(kind, name, by_mask) for name in ("__getitem__", "__setitem__")]
        patches += [counted(self.strict, name) for name in functions]
        patches.append(counted(arrays, "copy_to_host", lambda array: isinstance(array, kind)))
        with contextlib.ExitStack() as stack:
            for patch in patches:
                stack.enter_context(patch)
            yield syncs
