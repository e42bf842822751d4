"""Bringing images into one frame."""

from xpcv.register._align import Alignment, align
from xpcv.register._placement import NoOverlap
from xpcv.register._stabilize import Stabilized, stabilize
from xpcv.register._stitch import Panorama, stitch

__all__ = ["Alignment", "NoOverlap", "Panorama", "Stabilized", "align", "stabilize", "stitch"]
