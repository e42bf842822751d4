"""Launchers for the features and scores of the patch classifier."""

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each


def maps_at_scale(x: Array, y: Array, blurred: Array) -> Array:
    count, _, height, width = x.shape
    out, total = empty((count, 5, height, width), "float32", x), count * height * width
    launch_each("edges.patch_classifier.map_pixels", total, x, y, blurred, out, total, height * width)
    return out


def score_patches(maps: Array, weights: Array, offsets: tuple[tuple[int, ...], ...]) -> Array:
    count, depth, height, width = maps.shape
    out, tiles = empty((count, height, width), "float32", maps), count * blocks(height, 8) * blocks(width, 32)
    arguments = maps, weights, table(sum(offsets, ()), "int32", maps), out, depth, height, width, len(offsets)
    launch("edges.patch_classifier.score_pixels", tiles, (32, 8), *arguments)
    return out
