"""Launchers for the Gaussian scale space and its extrema."""

import math
from typing import Any

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import empty, launch_each


def double_planes(planes: Array, taps: Any) -> Array:
    count, height, width = planes.shape
    out, total = empty((count, 2 * height, 2 * width), "float32", planes), math.prod(planes.shape)
    window = table(taps, "float32", planes), len(taps) // 2
    launch_each("features.scale_space.double_pixels", total, planes, out, total, height, width, *window)
    return out


def decimate_planes(planes: Array) -> Array:
    count, height, width = planes.shape
    out = empty((count, (height + 1) // 2, (width + 1) // 2), "float32", planes)
    total = math.prod(out.shape)
    launch_each("features.scale_space.decimate_pixels", total, planes, out, total, height, width)
    return out
