"""Reading and writing files. The decoders are imported when first needed."""

from xpcv.io.annotations import read_annotations
from xpcv.io.boxes import read_boxes
from xpcv.io.clips import Frames, read_frames, write_frames
from xpcv.io.motion import read_flow, write_flow
from xpcv.io.points import read_points, write_points
from xpcv.io.reading import read
from xpcv.io.writing import write

__all__ = [
    "Frames",
    "read",
    "read_annotations",
    "read_boxes",
    "read_flow",
    "read_frames",
    "read_points",
    "write",
    "write_flow",
    "write_frames",
    "write_points",
]
