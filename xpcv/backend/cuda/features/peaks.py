"""The launcher of the peak finder."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def local_maxima(planes: Array, floor: Array, radius: int) -> Array:
    count, height, width = planes.shape
    out, tiles = empty(planes.shape, "bool", planes), count * blocks(height, 8) * blocks(width, 32)
    launch("features.peaks.mark_peaks", tiles, (32, 8), planes, out, height, width, floor, radius)
    return out
