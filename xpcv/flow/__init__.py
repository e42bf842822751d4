"""Motion between two frames. Dense flow is (..., H, W, 2) float32, as (u, v) from the first to the second."""

from xpcv.flow.tracking import Tracks, track
from xpcv.flow.variational import horn_schunck, robust
from xpcv.flow.windows import lucas_kanade

__all__ = ["Tracks", "horn_schunck", "lucas_kanade", "robust", "track"]
