"""The launcher for luminance."""

import math

from xpcv._typing import Array, DType
from xpcv.backend.cuda.common.launcher import empty, launch_each
from xpcv.backend.dtypes import working_dtype


def mix_channels(
    stack: Array, weights: tuple[float, ...], sum_dtype: str, scale: float, dtype: DType
) -> Array:
    out = empty(stack.shape[:3], dtype, stack)
    total = math.prod(out.shape)
    arguments = stack, out, total, stack.shape[3], weights, scale
    launch_each("color.gray.mix_pixels", total, *arguments, Sum=sum_dtype, F=working_dtype(stack))
    return out
