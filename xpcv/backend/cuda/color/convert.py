"""The launcher for colour spaces."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import empty, launch_each


def convert_pixels(pixels: Array, route: Any) -> Array:
    if dtype_name(pixels.dtype) not in ("uint8", "uint16", "float32"):
        return NotImplemented
    (count, channels), (low, high), (black, white) = pixels.shape, route.given, route.wanted
    out = empty((count, 4 - channels % 2), "float32", pixels)
    steps = sum(step + 1 << 4 * turn for turn, step in enumerate(route.steps))
    how = steps, low, high - low, black, white - black, table(route.constants, "float32", pixels)
    launch_each("color.convert.follow_route", count, pixels, out, count, channels, *how)
    return out
