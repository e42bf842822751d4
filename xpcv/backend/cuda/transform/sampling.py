"""Launchers for warps."""

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name, is_host, like
from xpcv.backend.borders import BORDERS
from xpcv.backend.cuda.common.launcher import BLOCK, Argument, blocks, empty, launch
from xpcv.backend.dtypes import PIXEL_TYPES

_MAX_GRID_Y = 65535


def _is_supported(stack: Array) -> bool:
    return dtype_name(stack.dtype) in PIXEL_TYPES and stack.shape[3] <= _MAX_GRID_Y


def _channel_groups(channels: int) -> tuple[int, int]:
    """The kernels' CHANNELS and grid y."""
    return (channels, 1) if channels <= 4 else (0, channels)


def sample_positions(
    stack: Array, xy: Array, order: int, border: str, fill: Array, limits: tuple[float, ...]
) -> Array:
    if not _is_supported(stack):
        return NotImplemented
    count, per_image = stack.shape[0], xy.shape[1] * xy.shape[2]
    out, total = empty((count, *xy.shape[1:3], stack.shape[3]), stack.dtype, stack), count * per_image
    channels, groups = _channel_groups(stack.shape[3])
    source: tuple[Argument, ...] = *stack.shape[1:], BORDERS.index(border), fill, fill.shape[0] == 1
    arguments: tuple[Argument, ...] = stack, xy, out, total, per_image, xy.shape[0] == 1, *source, *limits[:2]
    launch(
        "transform.sampling.sample_positions",
        (blocks(total, BLOCK), groups),
        BLOCK,
        *arguments,
        ORDER=order,
        CHANNELS=channels,
    )
    return out


def sample_projected(
    stack: Array,
    matrices: Array,
    inverted: bool,
    shape: tuple[int, int],
    order: int,
    border: str,
    fill: Array,
    limits: tuple[float, ...],
) -> Array:
    if not _is_supported(stack):
        return NotImplemented
    one_matrix = matrices.shape[0] == 1
    given = (
        (matrices.ravel().tolist(), None) if one_matrix and is_host(matrices) else ([], like(matrices, stack))
    )
    out = empty((stack.shape[0], *shape, stack.shape[3]), stack.dtype, stack)
    channels, groups = _channel_groups(stack.shape[3])
    source: tuple[Argument, ...] = *stack.shape[1:], BORDERS.index(border), fill, fill.shape[0] == 1
    arguments: tuple[Argument, ...] = stack, *given, one_matrix, inverted, out, *shape, *source, *limits
    grid = stack.shape[0] * blocks(shape[0], 64) * blocks(shape[1], 32), groups
    launch("transform.sampling.sample_patches", grid, (32, 4), *arguments, ORDER=order, CHANNELS=channels)
    return out
