"""Launchers for `edges._forest_channels`."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def strongest_gradient(planes: Array) -> Array:
    count, _, height, width = planes.shape
    out, tiles = empty(planes.shape, "float32", planes), count * blocks(height, 8) * blocks(width, 32)
    launch("edges.forest_channels.steepest_pixels", tiles, (32, 8), planes, out, height, width)
    return out
