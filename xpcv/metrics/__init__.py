"""Scores against ground truth."""

from xpcv.metrics._boundaries import BoundaryScores, boundaries
from xpcv.metrics._detections import DetectionScores, detections, iou
from xpcv.metrics._endpoint_error import endpoint_error
from xpcv.metrics._fidelity import psnr, ssim

__all__ = [
    "BoundaryScores",
    "DetectionScores",
    "boundaries",
    "detections",
    "endpoint_error",
    "iou",
    "psnr",
    "ssim",
]
