"""Launchers for thinning and linking edges."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch
from xpcv.backend.cuda.filters.separable import correlate_separable


def grade_edges(planes: Array, taps: Any, low: Array, high: Array, tie: float) -> Array:
    count, height, width = planes.shape
    blurred = (
        correlate_separable(planes[..., None], taps, taps, "mirror", "float32") if len(taps) > 1 else planes
    )
    if blurred is NotImplemented:
        return NotImplemented
    out, tiles = empty(planes.shape, "uint8", planes), count * blocks(height, 32) * blocks(width, 32)
    launch("edges.canny.grade_tiles", tiles, (32, 8), blurred, out, height, width, low, high, tie)
    return out
