"""Launchers for running a structured forest."""

import functools
import math

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each, zeros

_SIDE = 16


@functools.lru_cache(maxsize=2)
def _packed(features: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(
        y << 16 | x << 8 | c for y, x, c in zip(features[::3], features[1::3], features[2::3], strict=True)
    )


def descend(channels: Array, features: tuple[int, ...], roots: Array, nodes: Array, used: int) -> Array:
    count, height, width, depth = channels.shape
    out = empty((count, height - _SIDE + 1, width - _SIDE + 1, used), "int32", channels)
    forest = table(_packed(features), "uint32", channels), roots, roots.shape[0], nodes, used
    tiles = count * blocks(out.shape[1], 8) * blocks(out.shape[2], 8)
    launch("edges.forest_trees.descend_trees", tiles, (32, 4), channels, out, height, width, depth, *forest)
    return out


def paint_masks(leaves: Array, masks: Array, colors: Array, radius: int) -> Array:
    count, _, height, width = colors.shape
    votes, total = zeros((count, height, width), "int32", leaves), math.prod(leaves.shape[:3])
    sizes = total, *leaves.shape[1:], height, width
    launch_each("edges.forest_trees.paint_patches", 32 * total, leaves, masks, colors, votes, *sizes, radius)
    return votes
