"""Stacks from microscopes and CT: (..., D, H, W) arrays, with points as (x, y, z).

`spacing` is a voxel's (dz, dy, dx). Where a function takes it, every length is in its unit.
"""

from xpcv.volume._blobs import Blobs, blobs
from xpcv.volume._distance import distance
from xpcv.volume._gaussian import gaussian
from xpcv.volume._label import fill_holes, label
from xpcv.volume._measure import measure
from xpcv.volume._median import median
from xpcv.volume._morphology import closing, dilate, erode, opening
from xpcv.volume._objects import objects
from xpcv.volume._resize import resize
from xpcv.volume._threshold import threshold
from xpcv.volume._warp import warp
from xpcv.volume._watershed import watershed

__all__ = [
    "Blobs",
    "blobs",
    "closing",
    "dilate",
    "distance",
    "erode",
    "fill_holes",
    "gaussian",
    "label",
    "measure",
    "median",
    "objects",
    "opening",
    "resize",
    "threshold",
    "warp",
    "watershed",
]
