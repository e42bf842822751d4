"""Drawing results. Each function returns a new RGB uint8 image, on the device of its input."""

from xpcv.draw._boundary_errors import boundary_errors
from xpcv.draw._curve import curve
from xpcv.draw._flow import flow
from xpcv.draw._hog import hog
from xpcv.draw._labels import labels
from xpcv.draw._matches import matches
from xpcv.draw._overlays import boxes, circles, lines, points, segments
from xpcv.draw._polygons import polygons
from xpcv.draw._text import text
from xpcv.draw._tracks import tracks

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
    "polygons",
    "segments",
    "text",
    "tracks",
]
