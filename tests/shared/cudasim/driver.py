"""Runs the real launchers and .cu files on the simulator, with array-api-strict arrays as device memory."""

import functools

import array_api_strict
import numpy as np
from tests.cudasim.simulator import RawModule

from xpcv.backend.arrays import is_array
from xpcv.backend.cuda.common import launcher


@functools.cache
def _function(family, expression):
    return RawModule(code=launcher.source(family), name_expressions=[expression]).get_function(expression)


class SimulatedDriver:
    def __init__(self):
        self.launches = []

    def contiguous(self, array):
        view = np.from_dlpack(array)
        return (
            array if view.flags.c_contiguous else array_api_strict.asarray(view.copy(), device=array.device)
        )

    def run(self, family, expression, grid, block, args, shared, place):
        self.launches.append((family, expression))
        views = [np.from_dlpack(arg) if is_array(arg) else arg for arg in args]
        # Broken atomics show only when threads run in random order.
        order = ("forward", "random")[len(self.launches) % 2]
        _function(family, expression)(
            grid, block, views, shared_mem=shared, order=order, seed=len(self.launches)
        )
