"""Pictures of results: RGB uint8, on the image's device. The image itself is never changed."""

from xpcv.draw.overlays import labels, lines, points, segments

__all__ = ["labels", "lines", "points", "segments"]
