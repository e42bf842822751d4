"""Launchers that find seams, and take them out or put them in."""

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each
from xpcv.backend.dtypes import PIXEL_TYPES, working_dtype

_SHARED_COLUMNS = 2560
_ROWS_PER_LAUNCH = 2**17  # about a tenth of a second; a GPU that drives a display stops long kernels


def weigh_channels(stack: Array, weights: tuple[float, ...], largest: float) -> Array:
    if len(weights) > 4:
        return NotImplemented
    out = empty(stack.shape[:3], working_dtype(stack), stack)
    launch_each(
        "retarget.seams.weigh_pixels",
        out.size,
        stack,
        out,
        out.size,
        stack.shape[3],
        weights,
        len(weights),
        largest,
    )
    return out


def find_seams(
    plane: Array, energy: str, count: int, bias: Array | None, guides: Array | None, pull: float
) -> tuple[Array, Array]:
    images, height, width = plane.shape
    copies = empty((images, 2, 1 + (bias is not None), height, width), plane.dtype, plane)
    turns, seams = empty(plane.shape, "int8", plane), empty((images, count, height), "int32", plane)
    left = empty(plane.shape, "bool", plane)
    spill = empty((images, 2, width), plane.dtype, plane) if width > _SHARED_COLUMNS else None
    threads, shared = min(1024, 32 * blocks(width, 32)), 16 * width if spill is None else 0
    sizes, kind = (height, width, count), ("forward", "backward", "map").index(energy)
    arrays, step = (plane, bias, guides, copies, turns, spill, seams, left), blocks(_ROWS_PER_LAUNCH, height)
    for first in range(0, count, step):
        steps = first, min(first + step, count)
        launch(
            "retarget.seams.trace_seams", images, threads, *arrays, *sizes, *steps, kind, pull, shared=shared
        )
    launch_each("retarget.seams.mark_seams", seams.size, seams, left, seams.size, *sizes)
    return seams, left


def _move_pixels(stack: Array, left: Array, width: int, blend: bool, alpha: bool) -> Array:
    count, height, old_width, channels = stack.shape
    out, rows = empty((count, height, width, channels), stack.dtype, stack), count * height
    launch_each(
        "retarget.seams.move_pixels",
        32 * rows,
        stack,
        left,
        out,
        rows,
        old_width,
        width,
        channels,
        blend,
        alpha,
    )
    return out


def remove_pixels(stack: Array, left: Array, width: int) -> Array:
    return _move_pixels(stack, left, width, False, False)


def double_pixels(stack: Array, left: Array, width: int, blend: bool, alpha: bool) -> Array:
    if blend and dtype_name(stack.dtype) not in PIXEL_TYPES:
        return NotImplemented
    return _move_pixels(stack, left, width, blend, alpha)
