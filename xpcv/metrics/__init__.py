"""Scores against ground truth."""

from xpcv.metrics.contours import BoundaryScores, boundaries

__all__ = ["BoundaryScores", "boundaries"]
