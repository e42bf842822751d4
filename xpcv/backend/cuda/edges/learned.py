"""Launchers for `edges._learned`."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def keep_crests(strength: Array, smooth: Array, tie: float, min_tilt: float) -> Array:
    count, height, width = strength.shape
    out, tiles = empty(strength.shape, "float32", strength), count * blocks(height, 8) * blocks(width, 32)
    launch("edges.learned.crest_pixels", tiles, (32, 8), strength, smooth, out, height, width, tie, min_tilt)
    return out
