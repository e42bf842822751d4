"""Launchers that make the curves of CLAHE's tiles, and blend them."""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each

_BINS, _SLICE = 256, 8192


def tile_curves(levels: Array, tile: tuple[int, int], grid: tuple[int, int], clip: float) -> Array:
    tiles, slices = math.prod(grid), min(tile[0], blocks(math.prod(tile), _SLICE))
    counts, out = empty((tiles * slices, _BINS), "int64", levels), empty((*grid, _BINS), "float32", levels)
    launch(
        "color.clahe.count_tiles",
        tiles * slices,
        _BINS,
        levels,
        *levels.shape,
        *tile,
        grid[1],
        slices,
        counts,
    )
    launch(
        "color.clahe.clip_counts",
        tiles,
        _BINS,
        counts,
        slices,
        clip,
        dtype_name(levels.dtype) == "uint8",
        out,
    )
    return out


def blend_curves(levels: Array, curves: Array, tile: tuple[int, int]) -> Array:
    out, size = empty(levels.shape, levels.dtype, levels), math.prod(levels.shape)
    launch_each(
        "color.clahe.blend_pixels", size, levels, *levels.shape, curves, *curves.shape[:2], *tile, out
    )
    return out
