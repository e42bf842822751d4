"""The launcher for means over similar pixels."""

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name, like
from xpcv.backend.constants import cached_on_device
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


@cached_on_device
def _offset_table(reference: Array, offsets: tuple[tuple[int, int, float], ...]) -> Array:
    return like(offsets, reference, "float32")


def similar_means(
    padded: Array, offsets: tuple[tuple[int, int, float], ...], patch: int, gain: Array, bias: float
) -> Array:
    margin, channels = max(max(abs(y), abs(x)) for y, x, _ in offsets) + patch, padded.shape[0]
    if dtype_name(padded.dtype) != "float32" or channels > 4:
        return NotImplemented
    height, width = (side - 2 * margin for side in padded.shape[1:])
    out, tiles = empty((channels, height, width), "float32", padded), blocks(height, 8) * blocks(width, 32)
    arguments = (
        padded,
        _offset_table(padded, offsets),
        len(offsets),
        gain,
        bias,
        patch,
        margin,
        out,
        channels,
        height,
        width,
    )
    launch("filters.similar.average_similar", tiles, (32, 8), *arguments)
    return out
