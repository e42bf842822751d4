"""Bringing images into one frame."""

from xpcv.register._align import Alignment, align, phase_correlation
from xpcv.register._drift import Drift, drift
from xpcv.register._placement import NoOverlap
from xpcv.register._stabilize import Stabilized, stabilize
from xpcv.register._stitch import Panorama, stitch

__all__ = [
    "Alignment",
    "Drift",
    "NoOverlap",
    "Panorama",
    "Stabilized",
    "align",
    "drift",
    "phase_correlation",
    "stabilize",
    "stitch",
]
