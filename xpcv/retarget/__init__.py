"""Resizing that spares what matters: seam carving, and cropping by saliency."""

from xpcv.retarget.attention import crop, saliency
from xpcv.retarget.carving import amplify, carve, remove_object
from xpcv.retarget.video import carve_video

__all__ = ["amplify", "carve", "carve_video", "crop", "remove_object", "saliency"]
