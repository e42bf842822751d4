"""Launchers for thinning and linking edges."""

from typing import Any

from xpcv.backend.arrays import Array
from xpcv.backend.cuda.filters import correlate_separable
from xpcv.backend.cuda.launcher import blocks, empty, launch
from xpcv.backend.cuda.regions import marked_components, values_at_roots


def grade_edges(planes: Array, taps: Any, low: Array, high: Array, tie: float) -> Array:
    count, height, width = planes.shape
    blurred = (
        correlate_separable(planes[..., None], taps, taps, "mirror", "float32") if len(taps) > 1 else planes
    )
    if blurred is NotImplemented:
        return NotImplemented
    out, tiles = empty(planes.shape, "uint8", planes), count * blocks(height, 32) * blocks(width, 32)
    launch("edges.grade_tiles", tiles, (32, 8), blurred, out, height, width, low, high, tie)
    return out


def keep_crests(strength: Array, smooth: Array, tie: float) -> Array:
    count, height, width = strength.shape
    out, tiles = empty(strength.shape, "float32", strength), count * blocks(height, 8) * blocks(width, 32)
    launch("edges.crest_pixels", tiles, (32, 8), strength, smooth, out, height, width, tie)
    return out


def link_edges(grades: Array) -> Array:
    return values_at_roots(*marked_components(grades, True, grades), "bool")
