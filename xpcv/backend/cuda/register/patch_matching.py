"""The launcher that tracks warped patches."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import Argument, blocks, empty, launch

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
