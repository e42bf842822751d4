"""Launchers for luminance and contrast."""

import math

from xpcv.backend.arrays import Array, DType
from xpcv.backend.cuda.launcher import empty, launch, launch_each
from xpcv.backend.dtypes import working_dtype


def mix_channels(stack: Array, weights: tuple[float, float, float], dtype: DType) -> Array:
    out, total = empty(stack.shape[:3], dtype, stack), math.prod(stack.shape[:3])
    launch_each(
        "color.mix_pixels", total, stack, out, total, stack.shape[3], *weights, F=working_dtype(stack)
    )
    return out


def block_statistics(planes: Array, largest: float) -> Array:
    count, height, width = planes.shape
    per_image = max(1, height - 1)
    rows, out = empty((count * per_image, 6), "float64", planes), empty((count, 6), "float64", planes)
    launch_each(
        "color.measure_rows", 32 * count * per_image, planes, rows, count * per_image, height, width, largest
    )
    launch("color.merge_rows", count, 32, rows, out, per_image, largest)
    return out
