"""Resizing that spares what matters: seam carving, and cropping by saliency."""

from xpcv.retarget._carve import amplify, carve, remove_object
from xpcv.retarget._carve_video import carve_video
from xpcv.retarget._saliency import crop, saliency

__all__ = ["amplify", "carve", "carve_video", "crop", "remove_object", "saliency"]
