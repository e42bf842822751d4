"""The launcher for the distance transform."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def distance_to_false(planes: Array) -> Array:
    count, height, width = planes.shape
    stacked, pieces = blocks(height, 32), blocks(width, 32)
    words, least = (
        empty((count, stacked, width), "uint32", planes),
        empty((count, height, pieces), "int32", planes),
    )
    down, out = empty(planes.shape, "int32", planes), empty(planes.shape, "float32", planes)
    for kernel, rows, *arrays in (
        ("pack_columns", stacked, planes, words),
        ("down_columns", height, words, down, least),
        ("along_rows", height, down, least, out),
    ):
        launch(
            f"regions.distance.{kernel}", count * blocks(rows, 8) * pieces, (32, 8), *arrays, height, width
        )
    return out
