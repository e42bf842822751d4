"""Launchers that pick corners and track warped patches."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import Argument, blocks, empty, launch, launch_each

_WARPS = 4


def track_patches(
    source: Array,
    target: Array,
    corners: Array,
    wanted: Array,
    backward: Array,
    spacing: float,
    radius: int,
    steps: int,
    min_correlation: float,
) -> Array:
    count, out = corners.shape[0], empty(corners.shape, "float64", source)
    planes: tuple[Argument, ...] = source, *source.shape, target, *target.shape
    arguments = (
        *planes,
        corners,
        wanted,
        count,
        backward,
        spacing,
        steps,
        min_correlation,
        out,
    )
    launch(
        "register.patch_matching.track_by_warps",
        blocks(count, _WARPS),
        32 * _WARPS,
        *arguments,
        RADIUS=radius,
    )
    return out


def corners_in_cells(plane: Array, step: int, cell: int, max_anisotropy: float) -> tuple[Array, Array]:
    rows, columns = ((blocks(side, step) - 4) // cell for side in plane.shape)
    count = rows * columns
    out = empty((count, 2), "float64", plane), empty(count, "float32", plane)
    grid = plane.shape[1], step, cell, columns, count
    launch_each("register.patch_matching.pick_corners", count, plane, *grid, 2 / (1 + max_anisotropy), *out)
    return out
