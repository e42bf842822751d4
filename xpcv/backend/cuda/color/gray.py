"""Launchers for luminance and contrast."""

import math

from xpcv._typing import Array, DType
from xpcv.backend.cuda.common.launcher import empty, launch_each
from xpcv.backend.dtypes import working_dtype


def mix_channels(stack: Array, weights: tuple[float, float, float], dtype: DType) -> Array:
    out, total = empty(stack.shape[:3], dtype, stack), math.prod(stack.shape[:3])
    launch_each(
        "color.gray.mix_pixels", total, stack, out, total, stack.shape[3], *weights, F=working_dtype(stack)
    )
    return out
