"""Launchers for the input and the thinning of the learned detectors."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each


def keep_crests(strength: Array, smooth: Array, tie: float, min_tilt: float) -> Array:
    count, height, width = strength.shape
    out, tiles = empty(strength.shape, "float32", strength), count * blocks(height, 8) * blocks(width, 32)
    launch("edges.learned.crest_pixels", tiles, (32, 8), strength, smooth, out, height, width, tie, min_tilt)
    return out


def scale_colors(stack: Array, low: Array, span: Array, min_span: float, ceiling: float) -> Array:
    count, height, width, channels = stack.shape
    out, total = empty((count, 3, height, width), "float32", stack), count * height * width
    arguments = stack, low, span, out, total, height * width, channels, min_span, ceiling
    launch_each("edges.learned.scale_pixels", total, *arguments)
    return out
