"""Launchers for SLIC's colours and its assignment step."""

from xpcv.backend.arrays import Array
from xpcv.backend.cuda.launcher import blocks, empty, launch, launch_each, table, zeros


def mix_levels(planes: Array, low: Array, gain: Array, top: float, weights: tuple[float, ...]) -> Array:
    out, (count, channels, height, width) = empty(planes.shape, "float32", planes), planes.shape
    inputs, pixels = (planes, low, gain, table(weights, "float32", planes)), count * height * width
    launch_each("segment.mix_pixels", pixels, *inputs, out, pixels, height * width, channels, top)
    return out


def assign_to_grid(colors: Array, centers: Array, weight: float) -> tuple[Array, Array]:
    (count, channels, height, width), (_, rows, columns, size) = colors.shape, centers.shape
    out = (
        empty((count, height, width), "int32", colors),
        zeros((count, rows, columns, size + 1), "float64", colors),
    )
    tiles = count * blocks(height, 8) * blocks(width, 32)
    launch(
        "segment.assign_pixels",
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
