"""Keypoints."""

from xpcv.features.keypoints import Keypoints
from xpcv.features.maxima import peaks

__all__ = ["Keypoints", "peaks"]
