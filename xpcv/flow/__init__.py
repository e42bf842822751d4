"""Motion between two frames. Dense flow is (..., H, W, 2) float32, as (u, v) from the first to the second."""

from xpcv.flow._lucas_kanade import lucas_kanade
from xpcv.flow._track import Tracks, track
from xpcv.flow._variational import horn_schunck, robust

__all__ = ["Tracks", "horn_schunck", "lucas_kanade", "robust", "track"]
