"""The launcher of the corner responses."""

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.cuda.common.launcher import blocks, empty, launch

_THREADS, _TILE_ROWS, _MAX_RADIUS = 128, 16, 16


def corner_response(planes: Array, unit: Array | None, taps: tuple[float, ...], k: float | None) -> Array:
    (count, height, width), radius = planes.shape, len(taps) // 2
    if dtype_name(planes.dtype) != "float32" or radius > _MAX_RADIUS:
        return NotImplemented
    out, margin = empty(planes.shape, "float32", planes), 4 * blocks(max(radius, 1), 4)
    tiles = count * blocks(height, _TILE_ROWS) * blocks(width, _THREADS - 2 * margin)
    arguments = planes, out, height, width, unit, taps[radius:], radius, -1.0 if k is None else k
    launch("features.harris.respond_to_corners", tiles, _THREADS, *arguments, SIZE=margin + 1)
    return out
