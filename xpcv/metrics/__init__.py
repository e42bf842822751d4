"""Scores against ground truth."""

from xpcv.metrics.boxes import DetectionScores, detections, iou
from xpcv.metrics.contours import BoundaryScores, boundaries
from xpcv.metrics.motion import endpoint_error

__all__ = ["BoundaryScores", "DetectionScores", "boundaries", "detections", "endpoint_error", "iou"]
