"""Edge detectors and their stages."""

from xpcv.edges.detectors import auto_thresholds, canny, sobel
from xpcv.edges.linking import hysteresis
from xpcv.edges.ridges import thin

__all__ = ["auto_thresholds", "canny", "hysteresis", "sobel", "thin"]
