"""Bringing images into one frame."""

from xpcv.register.pairs import Alignment, align
from xpcv.register.panorama import Panorama, stitch
from xpcv.register.placement import NoOverlap
from xpcv.register.steadying import Stabilized, stabilize

__all__ = ["Alignment", "NoOverlap", "Panorama", "Stabilized", "align", "stabilize", "stitch"]
