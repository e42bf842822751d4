"""Edge detectors and their stages."""

from xpcv.edges._canny import auto_thresholds, canny
from xpcv.edges._hysteresis import hysteresis
from xpcv.edges._patch_classifier import PatchClassifier
from xpcv.edges._sobel import sobel
from xpcv.edges._structured_forest import StructuredForest, boundaries
from xpcv.edges._thin import thin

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
