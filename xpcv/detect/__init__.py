"""Object detectors that you train on your own boxes."""

from xpcv.detect._detectors import Detections, HogDetector, PartsDetector
from xpcv.detect._suppress import suppress

__all__ = ["Detections", "HogDetector", "PartsDetector", "suppress"]
