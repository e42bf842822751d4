"""Launchers for connected components."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each

_SIDE = 32


def join_pixels(values: Array, *, corners: bool, hysteresis: bool) -> Array:
    """The union-find forest of each image. Only non-zero pixels have a parent."""
    count, height, width = values.shape
    parents = empty(values.shape, "int32", values)
    tiles = count * blocks(height, _SIDE) * blocks(width, _SIDE)
    arguments = values, parents, height, width, corners
    launch("regions.label.join_tiles", tiles, (_SIDE, 8), *arguments, HYSTERESIS=hysteresis)
    launch("regions.label.join_seams", tiles, (_SIDE, 2), *arguments, HYSTERESIS=hysteresis)
    return parents


def connected_components(values: Array, connectivity: int) -> Array:
    return number_regions(values, join_pixels(values, corners=connectivity == 8, hysteresis=False))


def number_regions(values: Array, parents: Array) -> Array:
    """Each image's trees, numbered from 1 in the order of their roots."""
    count, height, width = values.shape
    rows, out = empty((count, height), "int32", values), empty(values.shape, "int32", values)
    launch_each(
        "regions.label.rank_roots", 32 * count * height, values, parents, rows, count * height, height, width
    )
    launch("regions.label.scan_rows", count, 32, rows, height)
    tiles = count * blocks(height, 8) * blocks(width, 32)
    launch("regions.label.number_pixels", tiles, (32, 8), values, parents, rows, out, height, width)
    return out
