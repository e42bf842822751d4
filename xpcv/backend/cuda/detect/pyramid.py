"""The launcher that normalises a detector's HOG cells."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each


def normalize_cells(cells: Array, floor: Array, clip: float) -> Array:
    rows, columns, _ = cells.shape
    out = empty((rows, columns, 32), "float32", cells)
    launch_each(
        "detect.pyramid.normalize_each_cell", 32 * rows * columns, cells, out, rows, columns, floor, clip
    )
    return out
