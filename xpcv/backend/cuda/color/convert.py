"""The launcher for colour spaces."""

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import empty, launch_each


def convert_pixels(
    pixels: Array, route: tuple[tuple[int, ...], tuple[float, ...], tuple[float, ...], tuple[float, ...]]
) -> Array:
    if dtype_name(pixels.dtype) not in ("uint8", "uint16", "float32"):
        return NotImplemented
    count, channels = pixels.shape
    steps, (low, high), (black, white), constants = route
    out = empty((count, 4 - channels % 2), "float32", pixels)
    packed = sum(step + 1 << 4 * turn for turn, step in enumerate(steps))
    options = packed, low, high - low, black, white - black, table(constants, "float32", pixels)
    launch_each("color.convert.follow_route", count, pixels, out, count, channels, *options)
    return out
