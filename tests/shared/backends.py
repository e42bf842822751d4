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
            importlib.import_module("tests.shared.cudasim.driver").SimulatedDriver()
            if name == "cudasim"
            else None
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
