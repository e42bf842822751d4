"""The launcher of SLIC's assignment step."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, zeros


def assign_to_grid(colors: Array, centers: Array, weight: float) -> tuple[Array, Array]:
    (count, channels, height, width), (_, rows, columns, size) = colors.shape, centers.shape
    out = (
        empty((count, height, width), "int32", colors),
        zeros((count, rows, columns, size + 1), "float64", colors),
    )
    tiles = count * blocks(height, 8) * blocks(width, 32)
    launch(
        "segment.superpixels.assign_pixels",
        tiles,
        (32, 8),
        colors,
        centers,
        *out,
        channels,
        height,
        width,
        rows,
        columns,
        weight,
    )
    return out
