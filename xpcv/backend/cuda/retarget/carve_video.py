"""The launcher that measures where a clip is busy."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def frame_activity(gray: Array, previous: Array) -> Array:
    count, height, width = gray.shape
    out, tiles = empty(gray.shape, gray.dtype, gray), count * blocks(height, 8) * blocks(width, 32)
    launch("retarget.carve_video.measure_activity", tiles, (32, 8), gray, previous, out, height, width)
    return out
