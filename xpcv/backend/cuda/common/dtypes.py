"""The launcher that rounds floats into an image's dtype."""

from xpcv._typing import Array, DType
from xpcv.backend.arrays import dtype_name
from xpcv.backend.cuda.common.launcher import empty, launch_each


def round_into(x: Array, dtype: DType) -> Array:
    if dtype_name(x.dtype) != "float32" or dtype_name(dtype) not in ("uint8", "uint16"):
        return NotImplemented
    out = empty(x.shape, dtype, x)
    launch_each("common.dtypes.round_values", x.size, x, out, x.size)
    return out
