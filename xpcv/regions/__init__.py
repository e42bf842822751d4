"""From an image to counted, measured things: thresholds, morphology, labels and a table."""

from xpcv.regions._distance import distance
from xpcv.regions._fill_holes import fill_holes
from xpcv.regions._label import label
from xpcv.regions._measure import measure
from xpcv.regions._morphology import closing, dilate, erode, opening
from xpcv.regions._remove_small import remove_small
from xpcv.regions._split_touching import split_touching
from xpcv.regions._threshold import threshold
from xpcv.regions._watershed import watershed

__all__ = [
    "closing",
    "dilate",
    "distance",
    "erode",
    "fill_holes",
    "label",
    "measure",
    "opening",
    "remove_small",
    "split_touching",
    "threshold",
    "watershed",
]
