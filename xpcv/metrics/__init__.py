"""Scores against ground truth."""

from xpcv.metrics.contours import BoundaryScores, boundaries
from xpcv.metrics.motion import endpoint_error

__all__ = ["BoundaryScores", "boundaries", "endpoint_error"]
