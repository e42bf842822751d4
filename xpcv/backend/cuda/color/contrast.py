"""Launchers for the contrast and noise of images."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch, launch_each


def block_statistics(planes: Array, largest: float) -> Array:
    count, height, width = planes.shape
    out = empty((6, count, max(1, height - 1)), "float32", planes)
    total = count * out.shape[2]
    launch_each("color.contrast.measure_rows", 32 * total, planes, out, total, height, width, largest)
    return out


def summarize_rows(rows: Array, options: tuple[float, ...], gains: tuple[float, ...]) -> Array:
    _, count, length = rows.shape
    out = empty((7, count), "float32", rows)
    launch("color.contrast.merge_rows", count, (32, 6), rows, out, length, *options, gains)
    return out
