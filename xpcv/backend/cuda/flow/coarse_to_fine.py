"""The launcher that brings a pair of frames to unit contrast."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each


def normalize_pair(first: Array, second: Array, low: Array, spans: tuple[Array, Array], far: float) -> Array:
    (count, height, width), total = first.shape, math.prod(first.shape)
    out = empty((2 * count, height, width), "float32", first)
    launch_each(
        "flow.coarse_to_fine.normalize_pixels",
        total,
        first,
        second,
        low,
        *spans,
        out,
        total,
        height * width,
        far,
    )
    return out
