"""From a picture to counted, measured things: thresholds, morphology, labels and a table."""

from xpcv.regions._distance import distance
from xpcv.regions._label import fill_holes, label, remove_small
from xpcv.regions._measure import measure
from xpcv.regions._morphology import closing, dilate, erode, opening
from xpcv.regions._threshold import threshold
from xpcv.regions._watershed import split_touching, watershed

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
