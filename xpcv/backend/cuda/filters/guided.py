"""The launcher that fits the guided filter's lines."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each


def fit_lines(
    lead: Array, squares: Array, values: Array, products: Array, floor: Array
) -> tuple[Array, Array]:
    size, share = math.prod(values.shape), values.shape[3] // lead.shape[3]
    out = empty(values.shape, values.dtype, lead), empty(values.shape, values.dtype, lead)
    launch_each("filters.guided.fit_each", size, lead, squares, values, products, floor, size, share, *out)
    return out
