"""Bringing images into one frame."""

from xpcv.register.pairs import Alignment, align
from xpcv.register.panorama import Panorama, stitch
from xpcv.register.placement import NoOverlap

__all__ = ["Alignment", "NoOverlap", "Panorama", "align", "stitch"]
