"""From a picture to counted, measured things: thresholds, morphology, labels and a table."""

from xpcv.regions.basins import split_touching, watershed
from xpcv.regions.components import fill_holes, label, remove_small
from xpcv.regions.distances import distance
from xpcv.regions.morphology import closing, dilate, erode, opening
from xpcv.regions.properties import measure
from xpcv.regions.thresholds import threshold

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
