"""Launchers for warps."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.borders import BORDERS
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each
from xpcv.backend.dtypes import PIXEL_TYPES


def sample_at(stack: Array, xy: Array, order: int, border: str, fill: Array) -> Array:
    if dtype_name(stack.dtype) not in PIXEL_TYPES:
        return NotImplemented
    count, per_image = stack.shape[0], xy.shape[1] * xy.shape[2]
    out, total = empty((count, *xy.shape[1:3], stack.shape[3]), stack.dtype, stack), count * per_image
    how = xy.shape[0] == 1, *stack.shape[1:], BORDERS.index(border), fill
    launch_each(
        "transform.sampling.sample_positions", total, stack, xy, out, total, per_image, *how, ORDER=order
    )
    return out


def sample_projected(
    stack: Array, matrices: Array, shape: Any, order: int, border: str, fill: Array
) -> Array:
    if dtype_name(stack.dtype) not in PIXEL_TYPES:
        return NotImplemented
    out = empty((stack.shape[0], *shape, stack.shape[3]), stack.dtype, stack)
    tiles = stack.shape[0] * blocks(shape[0], 32) * blocks(shape[1], 32)
    how = *shape, *stack.shape[1:], BORDERS.index(border), fill
    launch(
        "transform.sampling.sample_tiles",
        tiles,
        (32, 8),
        stack,
        matrices,
        matrices.shape[0] == 1,
        out,
        *how,
        ORDER=order,
    )
    return out
