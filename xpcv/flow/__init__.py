"""Motion between two frames. Dense flow is (..., H, W, 2) float32, as (u, v) from the first to the second."""

from xpcv.flow._horn_schunck import horn_schunck
from xpcv.flow._lucas_kanade import lucas_kanade
from xpcv.flow._robust import robust
from xpcv.flow._track import Tracks, track

__all__ = ["Tracks", "horn_schunck", "lucas_kanade", "robust", "track"]
