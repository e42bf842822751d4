"""From an image to counted, measured things: thresholds, morphology, labels and a table."""

from xpcv.regions._contours import Contours, contours, from_polygons
from xpcv.regions._distance import distance
from xpcv.regions._edit_labels import clear_border, expand, outlines, relabel
from xpcv.regions._fill_holes import fill_holes
from xpcv.regions._label import label
from xpcv.regions._measure import measure
from xpcv.regions._morphology import closing, dilate, erode, opening
from xpcv.regions._remove_small import remove_small
from xpcv.regions._skeleton import skeleton
from xpcv.regions._split_touching import split_touching
from xpcv.regions._threshold import threshold, threshold_level
from xpcv.regions._watershed import watershed

__all__ = [
    "Contours",
    "clear_border",
    "closing",
    "contours",
    "dilate",
    "distance",
    "erode",
    "expand",
    "fill_holes",
    "from_polygons",
    "label",
    "measure",
    "opening",
    "outlines",
    "relabel",
    "remove_small",
    "skeleton",
    "split_touching",
    "threshold",
    "threshold_level",
    "watershed",
]
