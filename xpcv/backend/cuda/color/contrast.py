"""Launchers for `color._contrast`."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch, launch_each


def block_statistics(planes: Array, largest: float) -> Array:
    count, height, width = planes.shape
    per_image = max(1, height - 1)
    rows, out = empty((count * per_image, 6), "float64", planes), empty((count, 6), "float64", planes)
    launch_each(
        "color.contrast.measure_rows",
        32 * count * per_image,
        planes,
        rows,
        count * per_image,
        height,
        width,
        largest,
    )
    launch("color.contrast.merge_rows", count, 32, rows, out, per_image, largest)
    return out
