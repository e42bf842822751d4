"""Dividing a picture into regions. Results are int32 labels from 1, with 0 for missing pixels."""

from xpcv.segment.foreground import objects
from xpcv.segment.graphs import felzenszwalb
from xpcv.segment.grouping import by_clustering, motion
from xpcv.segment.slic import superpixels

__all__ = ["by_clustering", "felzenszwalb", "motion", "objects", "superpixels"]
