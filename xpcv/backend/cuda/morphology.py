"""Launchers for erosion, dilation and the distance transform."""

from xpcv.backend.arrays import Array
from xpcv.backend.cuda.launcher import BLOCK, blocks, empty, launch, launch_each, table

_SPAN = 1024
_LONGEST_LINE = 3072  # two lines of 8 bytes a pixel fill the shared memory that every GPU has


def extreme_in_disc(planes: Array, growth: tuple[int, ...], greatest: bool) -> Array:
    (count, height, width), margin = planes.shape, sum(growth)
    if (length := min(width, _SPAN + 2 * margin)) > _LONGEST_LINE:
        return NotImplemented
    out, grid = empty(planes.shape, planes.dtype, planes), count * height * blocks(width, _SPAN)
    disc = table(growth, "int32", planes), len(growth), _SPAN, margin
    threads = min(BLOCK, 32 * blocks(length, 32))
    launch(
        "morphology.disc_extremes",
        grid,
        threads,
        planes,
        out,
        height,
        width,
        *disc,
        greatest,
        shared=16 * length,
    )
    return out


def distance_to_false(planes: Array) -> Array:
    count, height, width = planes.shape
    down, out = empty(planes.shape, "int32", planes), empty(planes.shape, "float32", planes)
    launch_each("morphology.down_columns", count * width, planes, down, count * width, height, width)
    launch_each("morphology.along_rows", out.size, down, out, out.size, height, width)
    return out
