"""Edge detectors and their stages."""

from xpcv.edges.classifier import PatchClassifier
from xpcv.edges.detectors import auto_thresholds, canny, sobel
from xpcv.edges.forest import StructuredForest, boundaries
from xpcv.edges.linking import hysteresis
from xpcv.edges.ridges import thin

__all__ = [
    "PatchClassifier",
    "StructuredForest",
    "auto_thresholds",
    "boundaries",
    "canny",
    "hysteresis",
    "sobel",
    "thin",
]
