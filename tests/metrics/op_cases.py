"""Random inputs for the ops of `metrics`."""

import numpy as np

from tests.shared.ops import case
from xpcv.metrics._fidelity import mean_squared_error


@case(mean_squared_error, examples=6)
def pairs(make):
    shape, dtype = (2, make.choice(3, 90), 101, make.each(1, 3)), make.each(np.uint8, np.float32, np.uint16)
    return make.values(shape, dtype, holes=True), make.values(shape, dtype, holes=True)
