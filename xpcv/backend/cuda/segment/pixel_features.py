"""The launcher that mixes opponent colours."""

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import empty, launch_each


def mix_levels(planes: Array, low: Array, gain: Array, top: float, weights: tuple[float, ...]) -> Array:
    out, (count, channels, height, width) = empty(planes.shape, "float32", planes), planes.shape
    inputs, pixels = (planes, low, gain, table(weights, "float32", planes)), count * height * width
    launch_each(
        "segment.pixel_features.mix_pixels", pixels, *inputs, out, pixels, height * width, channels, top
    )
    return out
