"""Dividing an image into regions. Segmentations are int32 labels from 1, with 0 for missing pixels."""

from xpcv.segment._background import Background
from xpcv.segment._by_clustering import by_clustering, motion
from xpcv.segment._felzenszwalb import felzenszwalb
from xpcv.segment._grabcut import grabcut
from xpcv.segment._objects import objects
from xpcv.segment._superpixels import superpixels

__all__ = ["Background", "by_clustering", "felzenszwalb", "grabcut", "motion", "objects", "superpixels"]
