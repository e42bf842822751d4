"""Reading and writing files. The decoders are imported when first needed."""

from xpcv.io._annotations import read_annotations
from xpcv.io._boxes import read_boxes
from xpcv.io._flow import read_flow, write_flow
from xpcv.io._points import read_points, write_points
from xpcv.io._read import read
from xpcv.io._read_frames import Frames, read_frames
from xpcv.io._write import encode, write
from xpcv.io._write_frames import write_frames

__all__ = [
    "Frames",
    "encode",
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
