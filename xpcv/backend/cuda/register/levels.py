"""Launchers that pick a plane's steepest pixels, and sample it through a blur."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch_each


def steepest_pixels(plane: Array, cell: int) -> Array:
    rows, columns = ((side - 2) // cell for side in plane.shape)
    count, out = rows * columns, empty((rows * columns, 2), "float32", plane)
    launch_each("register.levels.pick_in_cells", count, plane, plane.shape[1], cell, columns, count, out)
    return out


def sample_smoothly(plane: Array, xy: Array, matrix: tuple[float, ...], min_known: float) -> Array:
    count, out = xy.shape[0], empty((3, xy.shape[0]), "float32", plane)
    launch_each(
        "register.levels.sample_windows", count, plane, *plane.shape, xy, count, matrix, min_known, out
    )
    return out
