"""The launcher that describes ORB's patches. Its corners come from the kernels for Harris and for peaks."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch

_WARPS, _RADIUS = 4, 15


def compare_patches(level: Array, pixels: Array, radius: int, ends: Array) -> tuple[Array, Array]:
    if radius != _RADIUS:
        return NotImplemented
    total, count = pixels.shape[0], ends.shape[1] // 2
    out = empty(total, "float32", level), empty((total, count // 8), "uint8", level)
    grid = blocks(total, _WARPS), 32 * _WARPS
    launch("features.orb.compare_by_warps", *grid, level, level.shape[2], pixels, total, ends, count, *out)
    return out
