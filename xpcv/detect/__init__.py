"""Object detectors that you train on your own boxes."""

from xpcv.detect.detectors import Detections, HogDetector, PartsDetector
from xpcv.detect.suppression import suppress

__all__ = ["Detections", "HogDetector", "PartsDetector", "suppress"]
