"""Pictures of results: RGB uint8, on the image's device. The image itself is never changed."""

from xpcv.draw.descriptors import hog, matches
from xpcv.draw.evaluation import boundary_errors, curve
from xpcv.draw.motion import flow
from xpcv.draw.overlays import boxes, circles, lines, points, segments
from xpcv.draw.tints import labels

__all__ = [
    "boundary_errors",
    "boxes",
    "circles",
    "curve",
    "flow",
    "hog",
    "labels",
    "lines",
    "matches",
    "points",
    "segments",
]
