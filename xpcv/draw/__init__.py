"""Pictures of results: RGB uint8, on the image's device. The image itself is never changed."""

from xpcv.draw._boundary_errors import boundary_errors, curve
from xpcv.draw._flow import flow
from xpcv.draw._labels import labels
from xpcv.draw._matches import hog, matches
from xpcv.draw._overlays import boxes, circles, lines, points, segments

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
