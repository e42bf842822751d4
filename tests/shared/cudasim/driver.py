"""Runs the real launchers and .cu files on the simulator, with array-api-strict arrays as device memory."""

import functools
import itertools

import array_api_strict
import numpy as np

from tests.shared.cudasim.simulator import RawModule
from xpcv.backend.arrays import is_host
from xpcv.backend.cuda.common.declarations import source


@functools.cache
def _function(module, expression):
    return RawModule(code=source(module), name_expressions=[expression]).get_function(expression)


class SimulatedDriver:
    def __init__(self):
        self.plans, self.compiled, self._seeds = {}, set(), itertools.count(1)

    def device_id(self, array):
        return array.device

    def is_contiguous(self, array):
        return np.from_dlpack(array).flags.c_contiguous

    def contiguous_copy(self, array):
        return array_api_strict.asarray(np.from_dlpack(array).copy(), device=array.device)

    def compile(self, module, expression, device):
        self.compiled.add((module, expression))

        def run(grid, block, arguments, shared_mem):
            views, seed = [x if is_host(x) else np.from_dlpack(x) for x in arguments], next(self._seeds)
            order = ("forward", "random")[seed % 2]  # broken atomics show only in a random order
            _function(module, expression)(grid, block, views, shared_mem=shared_mem, order=order, seed=seed)

        return run
