"""The launcher of the corner responses."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch

_TILE = 32
_SHARED_BYTES = 48 * 1024


def corner_response(planes: Array, gain: Array, taps: Any, k: float | None) -> Array:
    count, height, width = planes.shape
    side = _TILE + len(taps) - 1
    shared = 12 * side * (side + _TILE)
    if dtype_name(planes.dtype) != "float32" or shared > _SHARED_BYTES:
        return NotImplemented
    out, tiles = empty(planes.shape, "float32", planes), count * blocks(height, _TILE) * blocks(width, _TILE)
    window = table(taps, "float32", planes), len(taps) // 2
    arguments = planes, out, height, width, gain, *window, -1.0 if k is None else k
    launch("features.harris.respond_to_corners", tiles, (32, 8), *arguments, shared=shared)
    return out
